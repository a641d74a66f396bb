sources = files(
  'agent_folder.c',
  'agent_home.c',
  'agent_programs.c',
  'template.c',
)
