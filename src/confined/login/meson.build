sources = files(
  'exchange.c',
  'resolver.c',
  'route.c',
  'subprocess.c',
)
