cmocka = dependency('cmocka', required: false, disabler: true)

# test_NAME.c, and the program whose parts it links beside lib/ and host/.
unit_tests = {
  'address': [],
  'audit': [],
  'base': [],
  'channel': fleet_parts,
  'http': [],
  'inspect_replies': inspector_parts,
  'inspect_requests': inspector_parts,
  'link': [],
  'mirror': mirror_parts,
  'policy': [],
  'request': [],
  'scan': scan_parts,
  'scrub': [],
  'terminal_filter': [],
  'vault': [],
  'wasi_module': init_parts,
  'workspace': changes_parts,
}

foreach name, dependencies : unit_tests
  test(name, executable('test_' + name, 'test_' + name + '.c',
    dependencies: [dependencies, host, cmocka], build_by_default: false), timeout: 300)
endforeach
