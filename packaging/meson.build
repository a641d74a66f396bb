datadir = get_option('datadir')

install_symlink('cordon', pointing_to: '..' / program_dir / 'cordon', install_dir: 'bin')
meson.add_install_script('install-engines')
install_subdir('../docs', install_dir: datadir / 'doc/cordon', strip_directory: true)

custom_target('descriptions',
  command: [find_program('describe.py'), executables['cordon'],
    files('../docs/policy.schema.json'), meson.project_version(), '@OUTDIR@'],
  output: ['cordon.1', 'cordon-policy.5', 'cordon.bash', '_cordon', 'cordon.fish'],
  # These answer for some of cordon's verbs.
  depends: [executables['cordon-fleet'], executables['cordon-scan'], executables['cordon-serve'],
    executables['cordon-verify']],
  install: true,
  install_dir: [
    get_option('mandir') / 'man1',
    get_option('mandir') / 'man5',
    datadir / 'bash-completion/completions',
    datadir / 'zsh/site-functions',
    datadir / 'fish/vendor_completions.d',
  ],
)
