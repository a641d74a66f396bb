link = declare_dependency(
  link_with: static_library('link', files(
    'egress.c',
    'frame.c',
    'mirror.c',
    'request.c',
  ), dependencies: base),
  dependencies: base,
)
