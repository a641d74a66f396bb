scan = declare_dependency(
  link_with: static_library('scan', files(
    'compose.c',
    'devcontainer.c',
    'dockerfile.c',
    'engine.c',
    'formats.c',
    'host_path.c',
    'inspect.c',
    'kubernetes.c',
    'mounts.c',
    'network_policy.c',
    'node.c',
    'parse_json.c',
    'parse_yaml.c',
    'report.c',
    'report_sarif.c',
    'report_text.c',
    'rules.c',
    'scan.c',
    'secrets.c',
    'source.c',
    'variables.c',
    'workload.c',
  ), dependencies: [base, jansson, libyaml]),
  dependencies: [base, jansson, libyaml],
)

scan_sources = files('main.c', 'search.c')
