/* A box's copy of the workspace, as the monitor needs it. */
#pragma once

#include "host/state/box.h"
#include "lib/confine/root_plan.h"
#include "lib/policy/policy.h"

/* The workspace of the current folder: the git work tree around it, else the folder itself. */
int workspace_locate(char **root, struct error *err);

/* Gives a new box its copy, or an empty folder if it has no snapshot. ROOT is the workspace, as
 * state_open_shareable opened it. What the box is not given is appended to HIDDEN. The process has
 * one thread again when this returns. */
int workspace_create(const struct state *state, const struct box *box, int root,
                     const struct policy *policy, bool with_layers, struct strlist *hidden,
                     struct error *err);
/* Adds the copy, its layers and git's lent objects to the plan, at each start. */
int workspace_plan(const struct state *state, const struct box *box, const struct policy *policy,
                   struct root_plan *plan, struct error *err);

/* For a later start. Fails if POLICY hides a file that the box was given under STORED. */
int workspace_check_given(const struct box *box, const struct policy *stored,
                          const struct policy *policy, struct error *err);
/* Names the patterns that FILE gave to files.hide, and that match nothing in WORKSPACE. */
void workspace_say_idle_patterns(const char *workspace, const struct policy *policy,
                                 const char *file);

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
/* These take a claimed box to the trash, or delete it. Its audit log stays. */
int workspace_trash(const struct state *state, struct box *box, struct error *err);
int workspace_discard(const struct state *state, struct box *box, struct error *err);
/* Finishes the removals that were interrupted, and deletes the packs of unused repositories. */
void workspace_sweep(const struct state *state);
