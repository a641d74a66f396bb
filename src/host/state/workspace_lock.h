/* Snapshots, diffs and applies of one workspace take turns, so none sees half of an apply. */
#pragma once

#include "host/state/box.h"

struct turn {
    int dir; /* workspaces/KEY in the state folder */
    int lock;
    int hold;           /* a lock on the box's folder: shared, or exclusive for a removal */
    bool finished_undo; /* of a command that was killed */
};

#define TURN_INIT                         \
    {                                     \
        .dir = -1, .lock = -1, .hold = -1 \
    }

void turn_end(struct turn *turn);
/* Waits for the turn, and settles any apply that was interrupted. */
int turn_take(const struct state *state, const struct box *box, struct turn *turn,
              struct error *err);
/* The same, once no other command is reading the box. -ENOENT, from either, if it has gone. */
int turn_take_to_remove(const struct state *state, const struct box *box, struct turn *turn,
                        struct error *err);
/* For a project that has moved: an apply that was interrupted must be settled where it is now. */
int turn_move_journal(const struct state *state, const char *from, const char *to,
                      struct error *err);
/* Opens the folder of the box that last took a snapshot of this workspace, if it is still there. */
int turn_earlier_box(const struct state *state, const struct turn *turn);
void turn_note_box(const struct turn *turn, const struct box *box);
/* Opens the folder of the box with this id. */
int box_folder_open(const struct state *state, const char *id);
