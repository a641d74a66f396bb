/* Makes a list of changes two commits in the scratch repository, which has no settings and no
 * attributes, for a confined git to compare. */
#pragma once

#include "host/diff/review.h"

#define IMPORTED_TREES "refs/before", "refs/after"
/* Git holds whole files in memory, so a larger one gets special treatment. */
#define LARGE_FILE (8 * MIB)
#define STREAM_LARGE_FILES "core.bigFileThreshold=8m"
/* Git compares each added file with each deleted one, up to this many of either. */
#define FIND_RENAMES "-M", "-l5000"

bool change_is_large(const struct change *change);
/* With STANDS_IN, a large file becomes a small binary that holds its hash. So it does if the change
 * keeps its content. */
int import_changes(struct review *review, const struct changes *list, bool stands_in,
                   struct git *git, struct error *err);
/* Copies to OUT git's HEADING for such a stand-in, and WITH_HUNKS adds the real content. */
int patch_complete_binary(struct review *review, const struct change *change, int heading,
                          bool with_hunks, int out, struct error *err);
