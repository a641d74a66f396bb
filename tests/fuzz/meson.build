# fuzz_GROUP.c, and what it links.
fuzz_groups = {
  'http': [http],
  'link': [wire, declare_dependency(sources: files('../../src/init/dns.c'))],
  'policy': [policy],
  'scan': [scan],
  'store': [store],
  'text': [control, mcp, libmicrohttpd,
    declare_dependency(sources: files('../../src/serve/connect.c', '../../src/fleet/tasks.c'))],
  'tiers': [link, declare_dependency(
    sources: files('../../src/init/wasi_module.c', '../../src/init/wasm_code.c'))],
  'workspace': [workspace],
}

wrapped = []
foreach name : ['malloc', 'calloc', 'realloc', 'reallocarray', 'strdup', 'strndup', 'vasprintf']
  wrapped += '-Wl,--wrap=' + name
endforeach

fuzzers = []
foreach group, dependencies : fuzz_groups
  source = 'fuzz_' + group + '.c'
  dependencies += [jansson, libevent]
  test('memory_' + group, executable('memory_' + group, source, 'driver_memory.c',
    dependencies: dependencies, link_args: wrapped, build_by_default: false), timeout: 300)
  # These link only in the build that scripts/fuzz makes.
  fuzzers += executable('fuzz_' + group, source, 'driver_fuzzer.c', dependencies: dependencies,
    link_args: '-fsanitize=fuzzer', build_by_default: false)
endforeach
alias_target('fuzzers', fuzzers)
