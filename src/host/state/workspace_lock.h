/* The lock of a workspace. Snapshots, diffs and applies hold it, so that none of them sees a partly
 * finished apply. Taking the lock never changes the user's tree. */
#pragma once

#include "host/state/box.h"

/* In the workspace's folder, while an apply or undo is unfinished: see host/apply/journal.h. */
#define JOURNAL_FILE "journal"
/* Exists from when the staging folder is complete until the user's tree is consistent again. */
#define MOVING_FILE "moving"

struct workspace_lock {
    int dir; /* workspaces/KEY in the state folder */
    int fd;
    int hold; /* a lock on the box's folder: shared, or exclusive for a removal */
};

#define WORKSPACE_LOCK_INIT             \
    {                                   \
        .dir = -1, .fd = -1, .hold = -1 \
    }

void workspace_unlock(struct workspace_lock *lock);
/* Waits for the lock of the box's workspace. Gives -ENOENT if the box has been removed, and
 * -EINPROGRESS, with the lock held, if an apply there was interrupted. */
int workspace_lock(const struct state *state, const struct box *box, struct workspace_lock *lock,
                   struct error *err);
/* As workspace_lock, and also waits until no other command is reading the box. */
int workspace_lock_to_remove(const struct state *state, const struct box *box,
                             struct workspace_lock *lock, struct error *err);
/* As workspace_lock, but succeeds after an interrupted apply, which the caller will recover. */
int workspace_lock_to_recover(const struct state *state, const struct box *box,
                              struct workspace_lock *lock, struct error *err);
bool journal_is_pending(const struct workspace_lock *lock);
/* For a project that has moved: an interrupted apply must be recovered at the new path. */
int workspace_move_journal(const struct state *state, const char *from, const char *to,
                           struct error *err);
/* Opens the folder of the box that last took a snapshot of this workspace, if it is still there. */
int workspace_last_box(const struct state *state, const struct workspace_lock *lock);
void workspace_set_last_box(const struct workspace_lock *lock, const struct box *box);
/* True for a box that began empty and has written nothing. It shares nothing with its workspace. */
bool box_is_blank(const struct box *box);
/* Opens the folder of the box with this id. */
int box_folder_open(const struct state *state, const char *id);
