sources = files(
  'box.c',
  'box_create.c',
  'box_destroy.c',
  'box_find.c',
  'file_key.c',
  'history.c',
  'listeners.c',
  'output_log.c',
  'removal.c',
  'state.c',
  'trash.c',
  'workspace_lock.c',
)
