sources = files(
  'certificates.c',
  'client.c',
  'loopback.c',
  'opening.c',
  'requests.c',
)
