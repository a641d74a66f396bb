wire = declare_dependency(
  link_with: static_library('wire', files(
    'dial.c',
    'fd_stream.c',
    'link.c',
    'link_stream.c',
    'parcel.c',
    'relay.c',
    'sockets.c',
    'stream.c',
  ), dependencies: [link, libevent.partial_dependency(compile_args: true)]),
  dependencies: link,
)

# What only the gate and the broker need.
worker = declare_dependency(
  link_with: static_library('worker', files(
    'http_stream.c',
    'tls_stream.c',
    'worker.c',
  ), dependencies: [http, libevent, openssl, wire]),
  dependencies: [http, libevent, openssl, wire],
)
