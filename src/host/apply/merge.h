/* The three-way merge of the base, the box, and the user's tree as it is now. */
#pragma once

#include "host/apply/steps.h"
#include "host/diff/review.h"

/* Adds the step that brings CHANGE to the user's tree, or a conflict. Gives 1 if it had to be
 * merged with an edit of the user's. The halves of a rename are handled with the new one. */
int merge_change(struct review *review, struct planner *planner, const struct change *change,
                 struct error *err);

/* Lists the files that the box edited and that have gone from the user's tree ROOT, as deletions.
 * One that the user has moved has its new place for a partner. */
int moved_find(struct review *review, int root, struct changes *moved, struct error *err);
