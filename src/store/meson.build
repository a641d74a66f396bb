store = declare_dependency(
  link_with: static_library('store', files(
    'audit.c',
    'audit_chain.c',
    'box.c',
    'state.c',
  ), dependencies: [base, jansson, libsodium]),
  dependencies: [base, jansson, libsodium],
)
