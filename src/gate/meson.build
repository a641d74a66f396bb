gate_sources = files(
  'certificates.c',
  'client.c',
  'main.c',
  'opening.c',
  'requests.c',
)
