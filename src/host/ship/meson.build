sources = files(
  'pull_request.c',
  'push.c',
  'remote.c',
)
