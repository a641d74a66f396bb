login_sources = files(
  'exchange.c',
  'main.c',
  'request.c',
  'route.c',
)
