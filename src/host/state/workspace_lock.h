/* Snapshots, diffs and applies of one workspace take turns, so none sees half of an apply. */
#pragma once

#include "host/state/box.h"

struct workspace_lock {
    int dir; /* workspaces/KEY in the state folder */
    int fd;
    int hold;           /* a lock on the box's folder: shared, or exclusive for a removal */
    bool finished_undo; /* of a command that was killed */
};

#define WORKSPACE_LOCK_INIT             \
    {                                   \
        .dir = -1, .fd = -1, .hold = -1 \
    }

void workspace_unlock(struct workspace_lock *lock);
/* Waits for the turn, and settles any apply that was interrupted. */
int workspace_lock(const struct state *state, const struct box *box, struct workspace_lock *lock,
                   struct error *err);
/* The same, once no other command is reading the box. -ENOENT, from either, if it has gone. */
int workspace_lock_to_remove(const struct state *state, const struct box *box,
                             struct workspace_lock *lock, struct error *err);
/* For a project that has moved: an apply that was interrupted must be settled where it is now. */
int workspace_move_journal(const struct state *state, const char *from, const char *to,
                           struct error *err);
/* Opens the folder of the box that last took a snapshot of this workspace, if it is still there. */
int workspace_last_box(const struct state *state, const struct workspace_lock *lock);
void workspace_set_last_box(const struct workspace_lock *lock, const struct box *box);
/* Opens the folder of the box with this id. */
int box_folder_open(const struct state *state, const char *id);
