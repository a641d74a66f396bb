cli_sources = files(
  'delegate.c',
  'main.c',
  'ps.c',
)
