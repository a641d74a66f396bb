sources = files(
  'certificates.c',
  'environment.c',
  'helper_box.c',
  'hidden_notice.c',
  'launch.c',
  'root.c',
  'root_etc.c',
  'root_read_paths.c',
  'root_sudo.c',
  'run_box.c',
)
