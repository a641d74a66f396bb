sources = files(
  'commits.c',
  'git.c',
  'git_config.c',
  'git_formats.c',
  'git_user.c',
  'id_list.c',
  'repository.c',
)
