sources = files(
  'checkpoint.c',
  'history.c',
  'pending.c',
  'rewind.c',
  'thinning.c',
)
