base = declare_dependency(
  link_with: static_library('base', files(
    'buf.c',
    'error.c',
    'fd.c',
    'file.c',
    'inode_set.c',
    'json.c',
    'options.c',
    'path.c',
    'reader.c',
    'sanitizer.c',
    'say.c',
    'spawn.c',
    'strlist.c',
    'text.c',
    'tree_remove.c',
    'tree_walk.c',
    'units.c',
  ), include_directories: src),
  include_directories: src,
  # Nothing calls sanitizer.c, so only a build that asks for it links it.
  link_args: is_sanitized ? ['-Wl,--undefined=__ubsan_on_report'] : [],
)
