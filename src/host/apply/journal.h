/* Changes the user's tree, all or nothing. No other code writes there. New files are made in a
 * staging folder at the top of the tree, and old files are moved into it, so a rollback needs no
 * disk space. The commit point is the creation (for an undo, the removal) of the apply's record in
 * the box's folder. Until then, the journal says how to roll back. */
#pragma once

#include "host/apply/transaction.h"
#include "host/state/workspace_lock.h"
#include "lib/changeset/contents.h"

/* Performs STEPS, and then saves the transaction's record as NUMBER or, for an undo, removes it. On
 * failure the tree is as it was. */
int journal_run(struct transaction *txn, const struct workspace_lock *lock, size_t number,
                const struct changes *steps, struct error *err);
/* Finishes or rolls back what a killed apply or undo left in the box's workspace, if anything. A
 * verb calls this before it reads the workspace, because workspace_lock refuses such a tree. */
int journal_recover(const struct state *state, const struct box *box, struct error *err);
/* As journal_recover, but keeps the lock. Gives 1 if it finished an undo. */
int journal_lock_and_recover(const struct state *state, const struct box *box,
                             struct workspace_lock *lock, struct error *err);

/* The rest is internal to journal.c and staging.c. */

struct staging {
    int root;
    int dir;
    char name[32];
    struct contents contents;
    const struct changes *steps;
    const struct changes *attributes; /* as in struct apply_record, or NULL */
};

/* Makes the staging folder, and writes every new file in it. */
int staging_fill(struct staging *staging, struct error *err);
/* Moves the new files into the tree. Fails if an old file is not what its step expected. */
int staging_move_in(const struct staging *staging, struct error *err);
/* Reverses staging_move_in, however far that got. Safe to repeat after an interruption. */
int staging_roll_back(struct staging *staging, struct error *err);
