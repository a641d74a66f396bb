sources = files(
  'cgroup.c',
  'cgroup_create.c',
  'handoff.c',
  'handoff_send.c',
  'pem.c',
)
