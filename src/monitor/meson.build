monitor = declare_dependency(
  link_with: static_library('monitor', files(
    'approvals.c',
    'approvals_asker.c',
    'approvals_grant.c',
    'approvals_likeness.c',
    'approvals_notify.c',
    'approvals_ops.c',
    'approvals_summary.c',
    'approvals_traffic.c',
    'egress.c',
    'egress_passage.c',
    'egress_secrets.c',
    'egress_summary.c',
  ), dependencies: [control, policy, wire, libevent]),
  dependencies: [control, policy, wire, libevent],
)
