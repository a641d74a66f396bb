sources = files(
  'binary_hunk.c',
  'compare.c',
  'content_check.c',
  'walk.c',
)
