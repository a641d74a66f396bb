sources = files(
  'change.c',
  'contents.c',
  'stored.c',
)
