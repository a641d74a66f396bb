sources = files(
  'certificate.c',
  'dial.c',
  'fd_stream.c',
  'http_stream.c',
  'large_message.c',
  'link.c',
  'link_stream.c',
  'relay.c',
  'sockets.c',
  'stream.c',
  'tls_stream.c',
  'worker.c',
)
