sources = files(
  'exchange.c',
  'request.c',
  'resolver.c',
  'route.c',
  'subprocess.c',
)
login_parts = declare_dependency(
  link_with: static_library('login', sources, dependencies: headers),
  dependencies: [host, libcurl],
)
programs += {'cordon-login': {'sources': files('main.c'), 'dependencies': login_parts}}
