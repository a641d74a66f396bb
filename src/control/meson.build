control = declare_dependency(
  link_with: static_library('control', files(
    'control.c',
    'requests.c',
  ), dependencies: store),
  dependencies: store,
)
