sources = files(
  'body.c',
  'credential.c',
  'fields.c',
  'git_push.c',
  'head.c',
  'hello.c',
  'http2.c',
  'scrub.c',
  'websocket.c',
)
