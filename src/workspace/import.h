/* Makes a list of changes two commits in the scratch repository, which has no settings and no
 * attributes, for a confined git to compare. */
#pragma once

#include "workspace/review.h"

#define IMPORTED_TREES "refs/before", "refs/after"
/* Git holds whole files in memory, so a larger one gets special treatment. */
#define LARGE_FILE (8 * MIB)
/* Git compares each added file with each deleted one, up to this many of either. */
#define FIND_RENAMES "-M", "-l5000"

bool change_is_large(const struct change *change);
/* With FOR_RENAMES, a large file stands in by its hash. So it does if it keeps its content. */
int import_changes(struct review *review, const struct changes *list, bool for_renames,
                   struct git *git, struct error *err);
