/* The seed is a batch's snapshot. Each of the batch's boxes starts as a copy of it: on a node to
 * run the task, and on the submitter to receive the result. The seed's folder is laid out like a
 * box's, and also holds the files that are sent to the nodes. */
#pragma once

#include "host/state/box.h"
#include "lib/policy/policy.h"
#include "services/fleet/tree.h"

#define SEED_FOLDER "seed"
#define PLAN_FILE "plan.json"

extern const char *const seed_files[];

/* Takes the snapshot in a new BOX, then moves that box's folder to SEED_FOLDER in DIR. */
int seed_take(const struct state *state, int root, const struct policy *policy, struct box *box,
              int dir, struct error *err);
/* On a node: unpacks the files that arrived, unless that has been done. */
int seed_unpack(int seed, struct error *err);
/* Gives a new box its copy, and git's objects. */
int seed_populate(int seed, const struct box *box, struct error *err);
/* On the submitter: gives the box the base against which its diff is taken. */
int seed_share_base(int seed, const struct box *box, struct error *err);
/* The last step. Until then the box counts as half made, and no command uses it. */
int seed_complete(int seed, const struct box *box, struct error *err);
