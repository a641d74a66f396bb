sources = files(
  'base64.c',
  'mcp.c',
  'mcp_preview.c',
)
