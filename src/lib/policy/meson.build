# A program gets only the objects that it calls, so the gate links neither Jansson nor libyaml, and
# the broker does not link libyaml.
policy = declare_dependency(
  link_with: static_library('policy', files(
    'address.c',
    'credential_content.c',
    'credentials.c',
    'decide.c',
    'host.c',
    'import_srt.c',
    'learn.c',
    'merge.c',
    'merge_agent.c',
    'merge_network.c',
    'merge_restrictions.c',
    'merge_values.c',
    'narrow.c',
    'node.c',
    'node_bytes.c',
    'node_yaml.c',
    'patterns.c',
    'policy.c',
    'policy_json.c',
    'render.c',
    'target.c',
  ), dependencies: [base, jansson, libyaml]),
  dependencies: [base, jansson],
)
