store = declare_dependency(
  link_with: static_library('store', files(
    'audit.c',
    'audit_chain.c',
    'box.c',
    'key_file.c',
    'locked.c',
    'master_key.c',
    'policy_files.c',
    'policy_sources.c',
    'secret_command.c',
    'secret_text.c',
    'state.c',
    'trust.c',
    'vault.c',
    'vault_file.c',
  ), dependencies: [base, confine, jansson, libsodium, policy]),
  dependencies: [base, confine, jansson, libsodium, policy],
)
