sources = files(
  'fork.c',
  'fork_records.c',
  'interrupt.c',
  'mirror_program.c',
)
