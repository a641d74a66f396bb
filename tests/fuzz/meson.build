peer = declare_dependency(sources: files('peer.c'), dependencies: wire)
scratch = declare_dependency(sources: files('scratch.c'))

# fuzz_GROUP.c, and what it links. The file itself stands in for what is wrapped.
fuzz_groups = {
  'broker': [peer, confine, libsodium, policy, threads, worker,
    declare_dependency(sources: broker_parts, link_args: '-Wl,--wrap=find_route')],
  'fleet': [scratch, mirror, workspace, declare_dependency(link_args: '-Wl,--wrap=audit_record',
    sources: files('../../src/fleet/channel.c', '../../src/fleet/node_record.c',
      '../../src/fleet/nomad_frames.c', '../../src/fleet/tree_read.c',
      '../../src/fleet/tree_write.c'))],
  'http': [http],
  'link': [peer, declare_dependency(sources: files('../../src/init/dns.c'))],
  'monitor': [peer, scratch, monitor, declare_dependency(link_args: '-Wl,--wrap=audit_record')],
  'policy': [policy],
  'scan': [scan],
  'serve': [scratch, store,
    declare_dependency(sources: files('../../src/serve/fields.c', '../../src/serve/narrow.c'))],
  'store': [scratch, store],
  'text': [control, mcp, libmicrohttpd,
    declare_dependency(sources: files('../../src/serve/connect.c', '../../src/fleet/tasks.c',
      '../../src/cli/init_go.c'))],
  'tiers': [link, declare_dependency(
    sources: files('../../src/init/wasi_module.c', '../../src/init/wasm_code.c'))],
  'workspace': [scratch, workspace],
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
