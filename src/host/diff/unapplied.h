/* The work in a box that the user has not got yet. What cannot be read counts as work. */
#pragma once

#include "host/diff/change_scan.h"

struct unapplied_work {
    size_t files;        /* changed and not ignored */
    size_t ignored;      /* changed, but ignored by git */
    bool commits;        /* made in the box, and neither applied nor brought to a branch */
    bool inner_commits;  /* perhaps, in a submodule; no apply brings them */
    bool staged;         /* content that only the index has */
    char work_tree[256]; /* a second one that has uncommitted work, or "" */
};

/* For a stopped box. This does not count as the user having seen the diff. */
int workspace_count(const struct state *state, const struct box *box, struct unapplied_work *work,
                    struct error *err);
/* -ENOTEMPTY, with the way to get it, if a stopped box has unapplied work. */
int workspace_refuse_unapplied(const struct state *state, const struct box *box, struct error *err);
/* Gives 1 if any ref, or the stash, leads to an object that is new and not safe with a remote. */
int unapplied_commits(const struct state *state, const struct box *box, enum git_use use,
                      struct error *err);
