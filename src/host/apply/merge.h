/* The three-way merge of one file. For an apply, the user's file is the target and the box's the
 * source; for a sync, the other way round. */
#pragma once

#include "host/diff/review.h"

struct merge_inputs {
    const struct version *base;
    const struct version *target;
    const struct version *source;
};

enum merge_result {
    MERGE_CLEAN,
    MERGE_CONFLICT,
    MERGE_MARKED, /* only WITH_MARKERS: a conflict, which the result shows in git's way */
};

/* Gives a merge_result. MERGED is stored in the review's new pack. */
int merge_versions(struct review *review, const char *path, const struct merge_inputs *inputs,
                   bool with_markers, struct version *merged, struct error *err);
/* In the words of an apply. */
const char *merge_why_conflict(const struct merge_inputs *inputs);
