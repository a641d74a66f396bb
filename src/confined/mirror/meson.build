mirror = declare_dependency(
  link_with: static_library('mirror', files('writer.c'), dependencies: link),
  dependencies: link,
)
mirror_sources = files('main.c')
