sources = files(
  'egress.c',
  'egress_send.c',
  'file_record.c',
  'frame.c',
  'mirror.c',
  'request.c',
  'request_asker.c',
)
