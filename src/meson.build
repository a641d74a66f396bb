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
  'checkpoint',
  'config',
  'control',
  'copy',
  'diff',
  'git',
  'handoff',
  'image',
  'launch',
  'monitor',
  'ship',
  'snapshot',
  'state',
  'sync',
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

programs = {
  'cordon-memory': {'sources': files('host/monitor/memory/main.c'), 'dependencies': host},
  'cordon-monitor': {'sources': files('host/monitor/main.c'), 'dependencies': host},
  'cordon-summary': {'sources': files('cli/summary/main.c'), 'dependencies': host},
  'cordon-usage': {'sources': files('confined/usage/main.c'), 'dependencies': lib},
  'cordon-yaml': {'sources': files('confined/yaml/main.c'), 'dependencies': [lib, jansson, libyaml]},
}
# Each of these folders is a program. It sets `sources` to all but its main.c, and tests link those
# as NAME_parts.
foreach folder, dependencies : {
  'cli': [host],
  'confined/broker': [lib, jansson, libevent, libsodium, openssl, threads],
  'confined/changes': [host, zlib],
  'confined/gate': [lib, libevent, openssl],
  'confined/image': [lib, jansson],
  'confined/inspector': [lib, jansson, libevent, libzstd, zlib],
  'confined/login': [host, libcurl],
  'confined/mirror': [lib],
  'confined/scan': [lib, jansson, libyaml],
  'services/fleet': [host, libcurl],
  'services/serve': [host, libmicrohttpd],
}
  subdir(folder)
  name = fs.name(folder)
  parts = declare_dependency(link_with: static_library(name, sources, dependencies: headers),
    dependencies: dependencies)
  set_variable(name + '_parts', parts)
  programs += {(name == 'cli' ? 'cordon' : 'cordon-' + name):
    {'sources': files(folder / 'main.c'), 'dependencies': parts}}
endforeach
# These add their own.
subdir('box')
subdir('services/verify')
