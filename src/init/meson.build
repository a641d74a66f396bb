init_sources = files(
  'command.c',
  'dns.c',
  'init.c',
  'jobs.c',
  'listeners.c',
  'main.c',
  'mcp.c',
  'names.c',
  'outlet.c',
  'request.c',
  'request_client.c',
  'self_check.c',
)
