/* Removing a box. Both wait for the commands that are reading it. */
#pragma once

#include "host/state/box.h"

/* These take a claimed box to the trash, or delete it. Its audit log stays. */
int workspace_trash(const struct state *state, struct box *box, struct error *err);
int workspace_discard(const struct state *state, struct box *box, struct error *err);
