tiers = declare_dependency(
  link_with: static_library('tiers', files(
    'cgroup.c',
    'gvisor.c',
    'launcher.c',
    'process.c',
    'root.c',
    'root_etc.c',
    'root_lent.c',
    'runsc.c',
    'tier.c',
  ), dependencies: [confine, store]),
  dependencies: [confine, store, workspace],
)
