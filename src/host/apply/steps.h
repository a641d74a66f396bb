/* Works out the steps that take the user's tree from what it is to what is wanted. It only reads.
 * A step's `before` is what is at its path now, and its `after` may be a folder. */
#pragma once

#include "host/diff/review.h"

struct planner {
    int root;
    struct contents *keep; /* receives what the steps displace, or NULL */
    struct changes steps;
    struct strlist *conflicts; /* "PATH: why" */
};

/* Appends "PATH: WHY", fit for a terminal. */
int blocker_add(struct strlist *blockers, const char *path, const char *why, struct error *err);

/* What the user has at PATH, hashed. Gives 1 if a link or a file is on the way to it. */
int planner_look(struct planner *planner, const char *path, struct version *found,
                 struct error *err);
/* Adds a step if FOUND is what was EXPECTED, and nothing if it is already what is WANTED. Gives 1,
 * and adds nothing, if it is neither. */
int planner_want(struct planner *planner, const struct change *change, const struct version *found,
                 const struct version *expected, const struct version *wanted, struct error *err);
/* Sorts the steps, and adds those for the folders that have to be made, or that are in the way. */
int planner_add_folders(struct planner *planner, struct error *err);
/* Then, as git does, removes the folders that are left empty. */
int planner_add_pruning(struct planner *planner, struct error *err);

/* Adds the step that brings CHANGE to the user's tree, or a conflict. Gives 1 if it had to be
 * merged with an edit of the user's. The halves of a rename are handled with the new one. */
int merge_change(struct review *review, struct planner *planner, const struct change *change,
                 struct error *err);
/* Lists the files that the box edited and that have gone from the user's tree ROOT, as deletions.
 * One that the user has moved has its new place for a partner. */
int moved_find(struct review *review, int root, struct changes *moved, struct error *err);

int open_workspace(const char *path, int flags, struct error *err);
/* Opens the folder that holds PATH, following no link. */
int open_parent(int root, const char *path, int flags);
/* Describes NAME in DIR, without its hash. The mode is 0 if nothing is there. */
int version_at(int dir, const char *name, struct version *version);
mode_t current_umask(void);
