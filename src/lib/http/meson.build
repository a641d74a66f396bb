http = declare_dependency(
  link_with: static_library('http', files(
    'body.c',
    'credential.c',
    'fields.c',
    'git_push.c',
    'head.c',
    'hello.c',
    'http2.c',
    'scrub.c',
    'websocket.c',
  ), dependencies: [base, libsodium]),
  dependencies: base,
)
