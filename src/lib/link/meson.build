sources = files(
  'egress.c',
  'file_record.c',
  'frame.c',
  'mirror.c',
  'request.c',
)
