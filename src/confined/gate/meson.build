sources = files(
  'certificates.c',
  'client.c',
  'loopback.c',
  'opening.c',
  'requests.c',
)
gate_parts = declare_dependency(
  link_with: static_library('gate', sources, dependencies: headers),
  dependencies: [lib, libevent, openssl],
)
programs += {'cordon-gate': {'sources': files('main.c'), 'dependencies': gate_parts}}
