sources = files(
  'mcp.c',
  'tools.c',
)
