sources = files(
  'environment.c',
  'hidden_notice.c',
  'root.c',
  'root_etc.c',
  'root_lent.c',
  'run_box.c',
  'start_folder.c',
  'trust_files.c',
)
