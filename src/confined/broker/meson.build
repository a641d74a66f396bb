broker_parts = files(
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
broker_sources = broker_parts + files('main.c')
