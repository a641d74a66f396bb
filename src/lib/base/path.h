/* Paths as text. Nothing here touches the file system. */
#pragma once

#include "lib/base/strlist.h"

/* What follows FOLDER in PATH ("" for FOLDER itself), or NULL if PATH is not in it. */
const char *path_within(const char *path, const char *folder);
/* True if PATH lies within one of the relative PATHS, where "" stands for everything. */
bool paths_cover(const struct strlist *paths, const char *path);
/* New strings, or NULL when memory runs out. path_join keeps an absolute NAME as it is. */
char *path_join(const char *folder, const char *name);
char *path_parent(const char *path);
const char *path_name(const char *path);
