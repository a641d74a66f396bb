sources = files(
  'sync.c',
  'sync_commits.c',
  'sync_files.c',
  'sync_git.c',
  'sync_index.c',
  'sync_refs.c',
  'task.c',
)
