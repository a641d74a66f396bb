peer = declare_dependency(sources: files('peer.c'))
scratch = declare_dependency(sources: files('scratch.c'))

# fuzz_GROUP.c, and what it links beside lib/ and host/. The file itself
# stands in for what is wrapped.
fuzz_groups = {
  'broker': [peer, broker_parts, declare_dependency(link_args: '-Wl,--wrap=find_route')],
  'checkpoints': [],
  'fleet': [scratch, fleet_parts, mirror_parts, declare_dependency(link_args: '-Wl,--wrap=audit_record')],
  'http': [],
  'image': [image_parts],
  'link': [peer, init_parts],
  'monitor': [peer, scratch, declare_dependency(link_args: '-Wl,--wrap=audit_record')],
  'policy': [],
  'replies': [inspector_parts],
  'requests': [inspector_parts],
  'scan': [scan_parts],
  'serve': [scratch, serve_parts],
  'store': [scratch],
  'text': [cli_parts, fleet_parts, serve_parts],
  'tiers': [scratch, init_parts, mirror_parts],
  'workspace': [scratch, changes_parts],
}

wrapped = []
foreach name : ['malloc', 'calloc', 'realloc', 'reallocarray', 'strdup', 'strndup', 'vasprintf']
  wrapped += '-Wl,--wrap=' + name
endforeach

fuzzers = []
foreach group, dependencies : fuzz_groups
  source = 'fuzz_' + group + '.c'
  dependencies += [host]
  test('memory_' + group, executable('memory_' + group, source, 'driver_memory.c',
    dependencies: dependencies, link_args: wrapped, build_by_default: false), timeout: 300)
  # These link only in the build that scripts/fuzz makes.
  fuzzers += executable('fuzz_' + group, source, 'driver_fuzzer.c', dependencies: dependencies,
    link_args: '-fsanitize=fuzzer', build_by_default: false)
endforeach
alias_target('fuzzers', fuzzers)
