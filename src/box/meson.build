sources = files(
  'command.c',
  'command_output.c',
  'disk_report.c',
  'dns.c',
  'files.c',
  'files_watch.c',
  'filter.c',
  'guest.c',
  'guest_root.c',
  'init.c',
  'jobs.c',
  'layer_guard.c',
  'line_kill.c',
  'listeners.c',
  'mcp.c',
  'mirror.c',
  'mirror_scan.c',
  'names.c',
  'request.c',
  'request_client.c',
  'self_check.c',
  'wasi.c',
  'wasm/wasi_module.c',
  'wasm/wasm_code.c',
)
init_parts = declare_dependency(
  link_with: static_library('init', sources, dependencies: headers),
  dependencies: lib,
)
# Static, so that it runs in any root.
programs += {'cordon-init': {
  'sources': files('main.c'),
  'dependencies': [init_parts, dependency('libevent_core', static: not is_sanitized),
    dependency('jansson', static: not is_sanitized)],
  'link_args': static_link_args,
}}
