/* Turns a list of changes into two commits, "before" and "after", for a confined git to compare.
 * They are made in the scratch repository, which has no user settings and no attributes. */
#pragma once

#include "host/diff/review.h"

#define IMPORTED_TREES "refs/before", "refs/after"
/* Git holds whole files in memory, so files above this size are handled apart. */
#define LARGE_FILE (8 * MIB)
#define STREAM_LARGE_FILES "core.bigFileThreshold=8m"
/* Git compares each added file with each deleted one, up to this many of either. */
#define FIND_RENAMES "-M", "-l5000"

bool change_is_large(const struct change *change);
/* A stub is a small binary that holds only a file's hash. A large file is imported as a stub if
 * USE_STUBS is set, or if the change keeps its content. */
int import_changes(struct review *review, const struct changes *list, bool use_stubs,
                   struct error *err);
/* Writes to OUT the patch of the large binary in ONE. Without WITH_HUNKS, only its heading. */
int patch_large_binary(struct review *review, const struct changes *one, bool with_hunks, int out,
                       struct error *err);
