sources = files(
  'compose.c',
  'devcontainer.c',
  'dockerfile.c',
  'engine.c',
  'formats.c',
  'host_path.c',
  'inspect.c',
  'kubernetes.c',
  'lookup.c',
  'mounts.c',
  'network_policy.c',
  'parse_json.c',
  'report.c',
  'report_sarif.c',
  'report_text.c',
  'rules.c',
  'scan.c',
  'search.c',
  'secrets.c',
  'source.c',
  'variables.c',
  'workload.c',
)
scan_parts = declare_dependency(
  link_with: static_library('scan', sources, dependencies: headers),
  dependencies: [lib, jansson, libyaml],
)
programs += {'cordon-scan': {'sources': files('main.c'), 'dependencies': scan_parts}}
