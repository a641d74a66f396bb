sources = files(
  'approvals.c',
  'approvals_asker.c',
  'approvals_grant.c',
  'approvals_lasting.c',
  'approvals_notify.c',
  'approvals_ops.c',
  'approvals_summary.c',
  'approvals_traffic.c',
  'grants.c',
  'lookalike_hosts.c',
)
