/* Request paths, and the patterns that rules match them with. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>

#define PATTERN_MAX 1024

/* Refuses a path that could be read in two ways: dot segments, encoded or not, and the like. */
int target_check(const char *target, struct error *err);
/* Undoes percent-encoding and merges repeated slashes, in place. */
void path_decode(char *path);
/* Reduces PATH, in place, to the form that its usual spellings share: fully decoded, in lower case,
 * and with no final slash or ";parameter". */
void path_fold(char *path);
/* In PATTERN, * stays inside one segment and ** does not. */
bool path_matches(const char *pattern, const char *path);
