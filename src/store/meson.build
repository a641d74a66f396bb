store = declare_dependency(
  link_with: static_library('store', files(
    'box.c',
    'state.c',
  ), dependencies: [base, jansson, libsodium]),
  dependencies: [base, jansson, libsodium],
)
