cli_sources = files(
  'delegate.c',
  'find_box.c',
  'main.c',
  'ps.c',
  'secret.c',
  'secret_input.c',
)
