sources = files(
  'tree_read.c',
  'pack.c',
  'writer.c',
)
mirror_parts = declare_dependency(
  link_with: static_library('mirror', sources, dependencies: headers),
  dependencies: [lib],
)
programs += {'cordon-mirror': {'sources': files('main.c'), 'dependencies': mirror_parts}}
