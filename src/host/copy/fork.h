/* Forking a box. fork.c runs these steps, with the parent paused and its workspace locked:
 *   cordon-mirror    copies the folders that the parent can write, which are hostile
 *   fork_records.c   shares or copies Cordon's own records, and makes the base fit the new files */
#pragma once

#include "host/state/box.h"

/* Makes and claims FORK, from its `name` and `is_throwaway`. It is left half made, and so is
 * removed when this process ends, unless fork_keep is called. CHECKPOINT is only for its log: the
 * number that the caller will restore, or -1. */
int fork_make(const struct state *state, const struct box *parent, int64_t checkpoint,
              struct box *fork, struct error *err);
int fork_keep(struct box *fork, struct error *err);

int fork_records(const struct box *parent, const struct box *fork, struct error *err);
