sources = files(
  'commits.c',
  'followed.c',
  'git.c',
  'git_config.c',
  'git_formats.c',
  'git_user.c',
  'repository.c',
)
