cli_sources = files(
  'delegate.c',
  'find_box.c',
  'init.c',
  'main.c',
  'policy.c',
  'policy_scope.c',
  'ps.c',
  'scan.c',
  'secret.c',
  'secret_input.c',
  'trust.c',
  'why.c',
)
