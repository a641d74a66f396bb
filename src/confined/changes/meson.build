sources = files(
  'binary_hunk.c',
  'checkpoint.c',
  'compare.c',
  'content_check.c',
  'walk.c',
)
