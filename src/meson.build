# A program gets only the objects that it calls. scripts/check-layers says which those may be.
headers = declare_dependency(include_directories: src)

lib_folders = [
  'base',
  'changeset',
  'confine',
  'http',
  'link',
  'mcp',
  'policy',
  'wire',
]
host_folders = [
  'agents',
  'apply',
  'approvals',
  'audit',
  'config',
  'control',
  'diff',
  'git',
  'handoff',
  'image',
  'launch',
  'monitor',
  'snapshot',
  'state',
  'tiers',
  'vault',
]

# Each of these folders sets `sources`.
archives = {}
foreach top, folders : {'lib': lib_folders, 'host': host_folders}
  built = []
  foreach folder : folders
    subdir(top / folder)
    built += static_library(top + '_' + folder, sources, dependencies: headers)
  endforeach
  archives += {top: built}
endforeach

lib = declare_dependency(link_with: archives['lib'], dependencies: headers,
  # Nothing calls sanitizer.c, so only a build that asks for it links it.
  link_args: is_sanitized ? ['-Wl,--undefined=__ubsan_on_report'] : [])
host = declare_dependency(link_with: archives['host'],
  dependencies: [lib, jansson, libevent, libsodium, libyaml, threads])

# A sanitizer's runtime cannot be linked statically.
static_link_args = is_sanitized ? [] : ['-static-pie']

programs = {'cordon-monitor': {'sources': files('host/monitor/main.c'), 'dependencies': host}}
# Each of these folders adds to `programs`.
subdir('box')
subdir('confined/broker')
subdir('confined/changes')
subdir('confined/gate')
subdir('confined/image')
subdir('confined/login')
subdir('confined/mirror')
subdir('confined/scan')
subdir('confined/usage')
subdir('confined/yaml')
subdir('services/fleet')
subdir('services/serve')
subdir('services/verify')
subdir('cli')
