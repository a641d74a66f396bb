#pragma once

#include "lib/base/error.h"

/* Prints {} once it is watching, then {"name","type"} for each change in the folder PATH, or,
 * unless RECURSIVE is NULL, at any depth beneath it. It returns only on a failure. */
int files_watch(const char *path, const char *recursive, struct error *err);
