/* The part of `cordon apply` that comes after the branch: --push and --pr. */
#pragma once

#include "host/apply/apply.h"
#include "host/ship/ship.h"

/* Offers the box's commits to a user on a terminal. -ECANCELED if the user does not take them. */
int ask_to_read_commits(const struct state *state, const struct box *box, struct error *err);
/* Pushes the branch of OUTCOME. With ASKS, only once the user has agreed. */
int ship(struct shipment *shipment, const struct apply_outcome *outcome, bool opens_request,
         bool asks, struct error *err);
