sources = files(
  'box.c',
  'history.c',
  'listeners.c',
  'output_log.c',
  'state.c',
  'trash.c',
  'workspace_lock.c',
)
