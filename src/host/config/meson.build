sources = files(
  'policy_files.c',
  'policy_host.c',
  'policy_sources.c',
  'policy_stored.c',
  'project_policy.c',
  'project_relatives.c',
  'trust.c',
)
