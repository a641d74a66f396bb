sources = files(
  'change.c',
  'contents.c',
  'edit.c',
  'editor.c',
  'stored.c',
)
