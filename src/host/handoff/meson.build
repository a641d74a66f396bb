sources = files(
  'cgroup.c',
  'handoff.c',
)
