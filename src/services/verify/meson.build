verify_shared_sources = files('hex.c', 'processes.c')

probe_sources = verify_shared_sources + files(
  'probe/files.c',
  'probe/git.c',
  'probe/main.c',
  'probe/network.c',
  'probe/serve.c',
  'probe/system.c',
)

# The wasm tier's probe is built only where clang can already make a WASI module.
clang = find_program('clang', required: false)
wasi_compiler = [clang, '--target=wasm32-wasi', '--sysroot=/usr', '-std=gnu11', '-D_GNU_SOURCE',
  '-Os', '-Wall', '-Wl,--strip-all', '-I', meson.project_source_root() / 'src']
can_build_for_wasi = clang.found() and run_command(wasi_compiler, '-x', 'c', '-include', 'stdio.h',
  '/dev/null', '-mexec-model=reactor', '-o', meson.current_build_dir() / 'empty.wasm',
  check: false).returncode() == 0
wasi_probe_sources = files(
  '../../lib/base/buf.c',
  '../../lib/base/reader.c',
  '../../lib/base/strlist.c',
  'hex.c',
  'probe/files.c',
  'probe/serve.c',
  'probe/wasi.c',
)
wasi_probe_headers = files('probe/protocol.h', 'probe/steps.h')

verify_sources = verify_shared_sources + files(
  'canary.c',
  'command.c',
  'doctor.c',
  'doctor_host.c',
  'lab.c',
  'lab_network.c',
  'main.c',
  'matrix.c',
  'matrix_containers.c',
  'matrix_report.c',
  'matrix_targets.c',
  'methods/containment.c',
  'methods/files.c',
  'methods/host.c',
  'methods/leaks.c',
  'methods/relay.c',
  'methods/requests.c',
  'methods/sockets.c',
  'methods/wasi.c',
  'methods/web.c',
  'probes.c',
  'probes_wasi.c',
  'product.c',
  'score.c',
  'selection.c',
  'self_test.c',
  'site.c',
  'target.c',
  'trial.c',
  'verify.c',
  'web_request.c',
)

# Compiled as those of lib/confine/ are, but only the verifier links them.
foreach name : ['no_landlock', 'no_namespaces', 'no_seccomp']
  compiler = executable('compile-filter-' + name, '../../lib/confine/filters/compile.c',
    'filters' / name + '.c', include_directories: src, dependencies: libseccomp,
    override_options: ['b_sanitize=none'])
  verify_sources += custom_target('filter-' + name, output: 'filter_' + name + '.c',
    command: [compiler, name], capture: true)
endforeach

programs += {
  'cordon-verify': {'sources': verify_sources, 'dependencies': [host, openssl]},
  'cordon-probe': {'sources': probe_sources, 'dependencies': lib, 'link_args': static_link_args},
}
