sources = files(
  'exchange.c',
  'request.c',
  'resolver.c',
  'route.c',
  'subprocess.c',
)
