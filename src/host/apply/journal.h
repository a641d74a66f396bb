/* Changes the user's tree, all or nothing. Nothing else writes there.
 *
 * New files are made in a staging folder at the top of the tree, and the old ones are moved there,
 * so that going back needs no room on the disk. One file in the box's folder, by appearing or by
 * going, is the moment at which the change has happened. Until then, the journal says how to go
 * back. */
#pragma once

#include "host/apply/transaction.h"
#include "host/state/workspace_lock.h"
#include "lib/changeset/contents.h"

/* Takes STEPS, and then saves the attempt's record as NUMBER or, for an undo, removes it. On
 * failure the tree is as it was. */
int journal_run(struct attempt *attempt, const struct workspace_lock *lock, size_t number,
                const struct changes *steps, struct error *err);
/* Finishes or takes back what a killed apply or undo left in the box's workspace, if anything. A
 * verb calls this before it reads the workspace, because workspace_lock refuses such a tree. */
int journal_recover(const struct state *state, const struct box *box, struct error *err);
/* The same, but keeps the lock. Gives 1 if it finished an undo. */
int journal_lock_and_recover(const struct state *state, const struct box *box,
                             struct workspace_lock *lock, struct error *err);

/* The rest is shared by the files that do it. */

struct staging {
    int root;
    int dir;
    char name[32];
    struct contents contents;
    const struct changes *steps;
    const struct changes *attributes; /* as in struct apply_record, or NULL */
};

/* Makes the staging folder, and in it every file that is to arrive. */
int staging_fill(struct staging *staging, struct error *err);
/* Fails if anything that it displaced was not what the steps expected. */
int staging_move_in(const struct staging *staging, struct error *err);
/* Undoes any part of staging_move_in, or of an earlier call of its own. */
int staging_take_back(struct staging *staging, struct error *err);
