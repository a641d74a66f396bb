mirror_parts = declare_dependency(
  link_with: static_library('mirror', files('pack.c', 'writer.c'), dependencies: headers),
  dependencies: [lib],
)
programs += {'cordon-mirror': {'sources': files('main.c'), 'dependencies': mirror_parts}}
