cli_sources = files(
  'main.c',
  'ps.c',
)
