tiers = declare_dependency(
  link_with: static_library('tiers', files(
    'cgroup.c',
    'engine.c',
    'gvisor.c',
    'image.c',
    'image_import.c',
    'launcher.c',
    'process.c',
    'root.c',
    'root_etc.c',
    'root_lent.c',
    'runsc.c',
    'tier.c',
    'tool.c',
  ), dependencies: [confine, store]),
  dependencies: [confine, store, workspace],
)
