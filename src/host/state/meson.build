sources = files(
  'box.c',
  'file_key.c',
  'history.c',
  'listeners.c',
  'output_log.c',
  'state.c',
  'trash.c',
  'workspace_lock.c',
)
