# Each name has a table of rules in filters/, which becomes `filter_NAME`.
filter_names = [
  'box',
  'files',
  'unpack',
  'clone',
  'setup',
  'broker',
  'gate',
  'login',
  'guest',
  'mirror',
  'scan',
  'usage',
  'yaml',
  'affinity',
  'no_groups',
  'layers',
  'runsc_layers',
  'runsc_no_listener',
  'runsc_attributes',
  'runsc_owner',
]

filter_sources = []
foreach name : filter_names
  compiler = executable('compile-filter-' + name, 'filters/compile.c', 'filters' / name + '.c',
    include_directories: src, dependencies: libseccomp, override_options: ['b_sanitize=none'],
    c_args: is_sanitized ? ['-DFOR_SANITIZERS'] : [])
  filter_sources += custom_target('filter-' + name, output: 'filter_' + name + '.c',
    command: [compiler, name], capture: true)
endforeach

sources = filter_sources + files(
  'capabilities.c',
  'filter.c',
  'identity.c',
  'memory_protect.c',
  'idmap.c',
  'landlock.c',
  'loopback.c',
  'mount_calls.c',
  'mounts.c',
  'namespaces.c',
  'root_plan.c',
  'self.c',
)
