sources = files(
  'admit.c',
  'budget.c',
  'dial.c',
  'exchange.c',
  'pool.c',
  'refusal.c',
  'reply.c',
  'request.c',
  'resolve.c',
  'route.c',
  'secrets.c',
  'settings.c',
  'trust.c',
)
broker_parts = declare_dependency(
  link_with: static_library('broker', sources, dependencies: headers),
  dependencies: [lib, jansson, libevent, libsodium, openssl, threads],
)
programs += {'cordon-broker': {'sources': files('main.c'), 'dependencies': broker_parts}}
