/* The work in a box's repository that the user has not got. What cannot be read counts as work. */
#pragma once

#include "host/diff/change_scan.h"

/* Gives 1 if any ref, or the stash, leads to an object that is new and not safe with a remote. */
int unapplied_commits(const struct state *state, const struct box *box, enum git_use use,
                      struct error *err);
/* True if the index holds content that is in neither the box's files nor its commit. */
bool unapplied_in_index(const struct state *state, const struct box *box,
                        const struct change_scan *scan);
/* Sets PATH to where the box has a second work tree with uncommitted work, if it has one. */
bool unapplied_in_work_tree(const struct state *state, const struct box *box, char *path,
                            size_t size);
