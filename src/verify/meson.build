verify_shared_sources = files('hex.c', 'processes.c')

probe_sources = verify_shared_sources + files(
  'probe/main.c',
  'probe/network.c',
  'probe/system.c',
)

verify_sources = verify_shared_sources + files(
  'canary.c',
  'child.c',
  'doctor.c',
  'doctor_host.c',
  'lab.c',
  'lab_network.c',
  'main.c',
  'matrix.c',
  'matrix_containers.c',
  'matrix_report.c',
  'matrix_targets.c',
  'probes.c',
  'product.c',
  'score.c',
  'selection.c',
  'self_test.c',
  'site.c',
  'target.c',
  'trial.c',
  'verify.c',
  'visit.c',
  'ways_containment.c',
  'ways_files.c',
  'ways_host.c',
  'ways_requests.c',
  'ways_sockets.c',
  'ways_web.c',
)

# Compiled as those of confine/ are, but only the verifier links them.
foreach name : ['no_landlock', 'no_namespaces', 'no_seccomp']
  compiler = executable('compile-filter-' + name, '../confine/filters/compile.c',
    'filters' / name + '.c', include_directories: src, dependencies: libseccomp,
    override_options: ['b_sanitize=none'])
  verify_sources += custom_target('filter-' + name, output: 'filter_' + name + '.c',
    command: [compiler, name], capture: true)
endforeach
