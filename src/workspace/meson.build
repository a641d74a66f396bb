workspace = declare_dependency(
  link_with: static_library('workspace', files(
    'locate.c',
  ), dependencies: [store, confine, threads]),
  dependencies: [store, confine, threads],
)
