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
libzstd = dependency('libzstd')
openssl = dependency('openssl', version: '>= 3.0')
threads = dependency('threads')
zlib = dependency('zlib')

src = include_directories('src')

subdir('src')

# Every program and its data lie in one folder, in the build tree and once installed, so that each
# finds the others beside itself.
program_dir = 'lib/cordon'

executables = {}
foreach name, program : programs
  executables += {name: executable(name, program['sources'], dependencies: program['dependencies'],
    link_args: program.get('link_args', []), install: true, install_dir: program_dir)}
endforeach
# A browser in the box loads it, and brings the C library. That may be an image's, such as musl.
shared_module('cordon-trust', trust_module_sources, name_prefix: '', include_directories: src,
  c_args: ['-U_FORTIFY_SOURCE', '-U_FILE_OFFSET_BITS'], link_args: ['-nostdlib', '-lgcc'],
  gnu_symbol_visibility: 'hidden', override_options: ['b_sanitize=none'], install: true,
  install_dir: program_dir)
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
