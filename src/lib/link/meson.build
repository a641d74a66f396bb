sources = files(
  'egress.c',
  'frame.c',
  'mirror.c',
  'request.c',
)
