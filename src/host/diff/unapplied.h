/* Finds the work in a box that the user does not have yet. What cannot be read counts as work. */
#pragma once

#include "host/diff/change_scan.h"

struct unapplied_work {
    size_t files;        /* changed and not ignored */
    size_t ignored;      /* changed, but ignored by git */
    bool commits;        /* made in the box, and neither applied nor brought to a branch */
    bool inner_commits;  /* a submodule may have some; no apply brings those */
    bool staged;         /* content that only the index has */
    char work_tree[256]; /* a second work tree that has uncommitted work, or "" */
};

/* For a stopped box. This does not count as a review by the user. */
int workspace_count(const struct state *state, const struct box *box, struct unapplied_work *work,
                    struct error *err);
/* -ENOTEMPTY, with advice on how to keep the work, if a stopped box has unapplied work. */
int workspace_refuse_unapplied(const struct state *state, const struct box *box, struct error *err);
/* Gives 1 if any ref, or the stash, leads to a new object that has not been pushed elsewhere. */
int unapplied_commits(const struct state *state, const struct box *box, enum git_use use,
                      struct error *err);
