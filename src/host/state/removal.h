/* Removing a box. Both functions wait for the commands that are reading the box. */
#pragma once

#include "host/state/box.h"

/* These move a claimed box to the trash, or delete it. Its audit log stays. */
int workspace_trash(const struct state *state, struct box *box, struct error *err);
int workspace_discard(const struct state *state, struct box *box, struct error *err);
/* As workspace_discard, but gives -EINPROGRESS after an interrupted apply, whose recovery needs the
 * files of the box that it came from. */
int workspace_discard_if_settled(const struct state *state, struct box *box, struct error *err);
