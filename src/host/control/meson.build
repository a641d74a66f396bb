control = declare_dependency(
  link_with: static_library('control', files(
    'console.c',
    'control.c',
    'job.c',
    'raw_terminal.c',
    'requests.c',
    'terminal_filter.c',
  ), dependencies: store),
  dependencies: [store, threads],
)
