sources = files(
  'box_git.c',
  'followed.c',
  'git.c',
  'git_config.c',
  'git_formats.c',
  'git_user.c',
  'repository.c',
)
