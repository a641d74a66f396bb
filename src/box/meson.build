sources = files(
  'command.c',
  'command_output.c',
  'containers/bundles.c',
  'containers/engine.c',
  'containers/engine_setup.c',
  'containers/exec_client.c',
  'containers/exec_server.c',
  'containers/programs.c',
  'containers/resolver.c',
  'containers/runtime.c',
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
  'names.c',
  'open_stepwise.c',
  'propose.c',
  'request.c',
  'request_client.c',
  'self_check.c',
  'system/accounts.c',
  'system/archive_read.c',
  'system/archive_write.c',
  'system/keeper.c',
  'system/saver.c',
  'system/sudo.c',
  'system/sudo_environment.c',
  'system/sudo_relay.c',
  'system/sudo_server.c',
  'system/system_root.c',
  'system/system_socket.c',
  'system/unpack.c',
  'terminfo.c',
  'trust/sha1.c',
  'wasi.c',
)
init_library = static_library('init', sources, dependencies: headers)
wasm_library = static_library('wasm', 'wasm/wasi_module.c', 'wasm/wasm_code.c', dependencies: headers)
trust_module_sources = files('trust/certificates.c', 'trust/module.c', 'trust/sha1.c')
# For tests. Each program links only its own library.
init_parts = declare_dependency(link_with: [init_library, wasm_library], dependencies: lib)

# Both are static, so that they run in any root.
programs += {'cordon-init': {
  'sources': files('main.c'),
  'dependencies': [declare_dependency(link_with: init_library), lib,
    dependency('libevent_core', static: not is_sanitized), dependency('jansson', static: not is_sanitized)],
  'link_args': static_link_args,
}, 'cordon-wasm': {
  'sources': files('wasm/main.c'),
  'dependencies': [declare_dependency(link_with: wasm_library), lib],
  'link_args': static_link_args,
}}
