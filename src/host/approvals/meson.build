sources = files(
  'approvals.c',
  'approvals_asker.c',
  'approvals_lasting.c',
  'approvals_notify.c',
  'approvals_ops.c',
  'approvals_summary.c',
  'approvals_traffic.c',
  'grant.c',
  'grants_merge.c',
  'grants_stored.c',
  'grants_verbs.c',
  'lookalike_hosts.c',
)
