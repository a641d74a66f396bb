sources = files(
  'console.c',
  'control.c',
  'job.c',
  'raw_terminal.c',
  'requests.c',
  'terminal_filter.c',
)
