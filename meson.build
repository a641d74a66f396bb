project('cordon', 'c',
  version: '0.1.0',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2', 'b_pie=true'],
)

cc = meson.get_compiler('c')
fs = import('fs')
is_sanitized = get_option('b_sanitize') != 'none'

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DCORDON_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow', '-Wformat=2', '-Wvla', '-Walloca', '-Wstrict-prototypes', '-Wmissing-prototypes',
    # Callbacks have fixed signatures, and rows of tables leave out their last fields.
    '-Wno-unused-parameter', '-Wno-missing-field-initializers',
    '-fstack-protector-strong', '-fstack-clash-protection', '-fcf-protection=full',
    '-ffunction-sections', '-fdata-sections',
  ),
  language: 'c',
)
if get_option('optimization') != '0' and not is_sanitized
  add_project_arguments('-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', language: 'c')
endif
add_project_link_arguments('-Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections', language: 'c')

jansson = dependency('jansson')
libcurl = dependency('libcurl', version: '>= 7.77')
libevent = dependency('libevent_core')
libmicrohttpd = dependency('libmicrohttpd', version: '>= 0.9.71')
libseccomp = dependency('libseccomp')
libsodium = dependency('libsodium')
libyaml = dependency('yaml-0.1')
openssl = dependency('openssl', version: '>= 3.0')
threads = dependency('threads')
zlib = dependency('zlib')

src = include_directories('src')

# From the bottom layer up; scripts/check-layers holds the same order.
subdir('src/base')
subdir('src/link')
subdir('src/policy')
subdir('src/mcp')
subdir('src/http')
subdir('src/wire')
subdir('src/confine')
subdir('src/store')
subdir('src/workspace')
subdir('src/gate')
subdir('src/broker')
subdir('src/tiers')
subdir('src/init')
subdir('src/mirror')
subdir('src/usage')
subdir('src/login')
subdir('src/control')
subdir('src/monitor')
subdir('src/scan')
subdir('src/verify')
subdir('src/serve')
subdir('src/fleet')
subdir('src/cli')

# Every program and its data lie in one folder, in the build tree and once installed, so that each
# finds the others beside itself.
program_dir = 'lib/cordon'

cordon = executable('cordon', cli_sources, dependencies: [monitor], install: true,
  install_dir: program_dir)

# Static, so that it runs in any root. A sanitizer's runtime cannot be linked that way.
executable('cordon-init', init_sources,
  dependencies: [confine, mcp, wasi_module, wire, dependency('libevent_core', static: not is_sanitized),
    dependency('jansson', static: not is_sanitized)],
  link_args: is_sanitized ? [] : ['-static-pie'], install: true, install_dir: program_dir)

executable('cordon-changes', changes_sources, dependencies: [workspace, zlib], install: true,
  install_dir: program_dir)
executable('cordon-mirror', mirror_sources, dependencies: [mirror], install: true,
  install_dir: program_dir)
executable('cordon-usage', usage_sources, dependencies: [confine], install: true,
  install_dir: program_dir)
executable('cordon-yaml', yaml_sources, dependencies: [confine, policy], install: true,
  install_dir: program_dir)
executable('cordon-gate', gate_sources, dependencies: [confine, policy, worker], install: true,
  install_dir: program_dir)
executable('cordon-broker', broker_sources, install: true, install_dir: program_dir,
  dependencies: [confine, libsodium, policy, threads, worker])
executable('cordon-login', login_sources, dependencies: [store, libcurl], install: true,
  install_dir: program_dir)

# These answer for some of cordon's verbs, so its man page needs them built.
delegates = []
delegates += executable('cordon-serve', serve_sources, dependencies: [control, libmicrohttpd, mcp, workspace],
  install: true, install_dir: program_dir)
executable('cordon-scan', scan_sources, dependencies: [scan], install: true,
  install_dir: program_dir)
delegates += executable('cordon-verify', verify_sources, dependencies: [monitor, openssl],
  install: true, install_dir: program_dir)
delegates += executable('cordon-fleet', fleet_sources, dependencies: [monitor, mirror, libcurl],
  install: true, install_dir: program_dir)

executable('cordon-probe', probe_sources, dependencies: [base],
  link_args: is_sanitized ? [] : ['-static-pie'], install: true, install_dir: program_dir)
if can_build_for_wasi
  custom_target('wasi-probe', input: wasi_probe_sources, depend_files: wasi_probe_headers,
    output: 'probe.wasm', command: [wasi_compiler, '@INPUT@', '-o', '@OUTPUT@'], install: true,
    install_dir: program_dir, install_mode: 'rw-r--r--')
endif
# `cordon doctor` fits it to the folder that it is in.
fs.copyfile('packaging/apparmor/cordon', 'apparmor-profile', install: true, install_dir: program_dir)

subdir('profiles')
subdir('packaging')
subdir('tests/unit')
subdir('tests/fuzz')
subdir('tests/e2e/programs')
