sources = files(
  'change.c',
  'contents.c',
  'delta.c',
  'edit.c',
  'editor.c',
  'stored.c',
)
