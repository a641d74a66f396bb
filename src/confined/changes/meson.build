sources = files(
  'binary_hunk.c',
  'compare.c',
  'walk.c',
)
changes_parts = declare_dependency(
  link_with: static_library('changes', sources, dependencies: headers),
  dependencies: [host, zlib],
)
programs += {'cordon-changes': {'sources': files('main.c'), 'dependencies': changes_parts}}
