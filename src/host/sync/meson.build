sources = files(
  'sync.c',
  'sync_commits.c',
  'sync_files.c',
  'sync_git.c',
)
