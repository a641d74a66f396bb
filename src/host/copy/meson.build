sources = files(
  'check.c',
  'copy_in.c',
  'copy_out.c',
  'copy_placing.c',
  'fork.c',
  'fork_records.c',
  'interrupt.c',
  'mirror_program.c',
  'transfer.c',
)
