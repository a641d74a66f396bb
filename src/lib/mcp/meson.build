# Without Jansson's library, so that a static program can bring its own.
mcp = declare_dependency(
  link_with: static_library('mcp', files(
    'mcp.c',
    'tools.c',
  ), dependencies: [base, jansson.partial_dependency(compile_args: true)]),
  dependencies: base,
)
