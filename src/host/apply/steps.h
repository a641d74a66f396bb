/* Plans the steps that take the user's tree from what it is to what is wanted, without changing it.
 * A step's `before` is what is at its path now, and its `after` may be a folder. */
#pragma once

#include "host/diff/review.h"

struct planner {
    int root;
    struct contents *keep; /* stores the files that the steps replace, or NULL */
    struct changes steps;
    struct strlist *conflicts; /* "PATH: why" */
};

/* Reads and hashes what the user has at PATH. Gives 1 if a parent of PATH is a link or a file. */
int planner_read(struct planner *planner, const char *path, struct version *found,
                 struct error *err);
/* Adds a step if FOUND is what was EXPECTED, and nothing if it is already what is WANTED. Gives 1,
 * and adds nothing, if it is neither. */
int planner_add_step(struct planner *planner, const struct change *change,
                     const struct version *found, const struct version *expected,
                     const struct version *wanted, struct error *err);
/* Sorts the steps, and adds those for the folders that have to be made, or that are in the way. */
int planner_add_folders(struct planner *planner, struct error *err);
/* Call this last. As git does, it plans to remove the folders that are left empty. */
int planner_add_pruning(struct planner *planner, struct error *err);

/* Adds the step that applies CHANGE to the user's tree, or a conflict. Gives 1 if CHANGE was merged
 * with a user's edit. Both halves of a rename are handled when given the new half. */
int merge_change(struct review *review, struct planner *planner, const struct change *change,
                 struct error *err);
/* Lists, as deletions, the files that the box edited and that are missing from the user's tree
 * ROOT. If the user has moved such a file, its `partner` has the new path. */
int moved_find(struct review *review, int root, struct changes *moved, struct error *err);

int open_workspace(const char *path, int flags, struct error *err);
/* Opens the folder that holds PATH, following no link. */
int open_parent(int root, const char *path, int flags);
/* Describes NAME in DIR, without its hash. The mode is 0 if nothing is there. */
int version_at(int dir, const char *name, struct version *version);
mode_t current_umask(void);
