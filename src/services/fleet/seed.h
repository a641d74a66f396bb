/* A batch's snapshot, from which each of its boxes is grown: on a node to run, and at home to take
 * the result. Its folder is laid out as a box's, and also holds the files that travel. */
#pragma once

#include "host/state/box.h"
#include "lib/policy/policy.h"
#include "services/fleet/tree.h"

#define SEED_FOLDER "seed"
#define PLAN_FILE "plan.json"

extern const char *const seed_files[];

/* Takes the snapshot in a new BOX, which then leaves the list of boxes to be SEED_FOLDER in DIR. */
int seed_take(const struct state *state, int root, const struct policy *policy, struct box *box,
              int dir, struct error *err);
/* On a node: unpacks the files that arrived, unless that has been done. */
int seed_unpack(int seed, struct error *err);
/* Gives a new box its copy, and git's objects. */
int seed_plant(int seed, const struct box *box, struct error *err);
/* At home: gives it the base, against which its diff is taken. */
int seed_share_base(int seed, const struct box *box, struct error *err);
/* The last step: until then the box is not whole, and nothing takes it for work. */
int seed_complete(int seed, const struct box *box, struct error *err);
