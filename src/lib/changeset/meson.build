sources = files(
  'change.c',
  'contents.c',
  'delta.c',
  'edit.c',
  'editor.c',
  'proposal.c',
  'stored.c',
)
