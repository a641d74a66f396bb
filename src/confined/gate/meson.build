gate_sources = files(
  'certificates.c',
  'client.c',
  'loopback.c',
  'main.c',
  'opening.c',
  'requests.c',
)
