/* Finding git's work trees without running git. */
#pragma once

#include "lib/base/error.h"

bool is_work_tree(const char *folder);
/* The top of the work tree around the absolute path START, else START, as a new string. */
char *work_tree_around(const char *start);
/* The workspace of the current folder: the git work tree around it, else the folder itself. */
int workspace_locate(char **root, struct error *err);
