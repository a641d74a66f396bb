sources = files(
  'base64.c',
  'mcp.c',
  'mcp_list.c',
  'mcp_preview.c',
  'reply.c',
  'reply_aws.c',
  'reply_event.c',
  'reply_fields.c',
  'reply_scan.c',
  'reply_sse.c',
  'reply_usage.c',
)
