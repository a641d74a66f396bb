init_sources = files(
  'command.c',
  'dns.c',
  'files.c',
  'files_watch.c',
  'guest.c',
  'guest_root.c',
  'init.c',
  'jobs.c',
  'layer_guard.c',
  'line_kill.c',
  'listeners.c',
  'main.c',
  'mcp.c',
  'mirror.c',
  'mirror_scan.c',
  'names.c',
  'outlet.c',
  'request.c',
  'request_client.c',
  'self_check.c',
  'wasi.c',
)

wasi_module = declare_dependency(
  link_with: static_library('wasi_module', files('wasi_module.c', 'wasm_code.c'),
    dependencies: base),
  dependencies: base,
)
