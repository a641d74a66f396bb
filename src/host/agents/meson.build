sources = files(
  'agent_home.c',
  'agent_programs.c',
  'template.c',
)
