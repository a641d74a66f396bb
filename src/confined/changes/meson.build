sources = files(
  'binary_hunk.c',
  'compare.c',
  'content_check.c',
  'walk.c',
)
changes_parts = declare_dependency(
  link_with: static_library('changes', sources, dependencies: headers),
  dependencies: [host, zlib],
  # Nothing here calls lib/base/json.c, which sets the allocator that Jansson must use.
  link_args: '-Wl,--undefined=json_lossy',
)
programs += {'cordon-changes': {'sources': files('main.c'), 'dependencies': changes_parts}}
