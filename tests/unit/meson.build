cmocka = dependency('cmocka', required: false, disabler: true)

# test_NAME.c, and what it links.
unit_tests = {
  'audit': [store],
  'base': [base, jansson],
  'channel': [store, threads, declare_dependency(sources: files('../../src/fleet/channel.c'))],
  'request': [monitor, mcp],
  'link': [wire, libevent],
  'terminal_filter': [control],
  'wasi_module': [wasi_module],
  'mirror': [mirror],
  'http': [http],
  'scrub': [http],
  'address': [policy],
  'vault': [store],
  'policy': [policy],
  'scan': [scan],
  'workspace': [workspace],
}

foreach name, dependencies : unit_tests
  test(name, executable('test_' + name, 'test_' + name + '.c',
    dependencies: [dependencies, cmocka], build_by_default: false), timeout: 300)
endforeach
