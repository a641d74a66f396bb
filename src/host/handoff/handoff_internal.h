/* Shared by the two halves of the handoff. */
#pragma once

#include "host/handoff/handoff.h"

#define HANDOFF_MAX (512 * MIB)
#define PLAIN_SIZE offsetof(struct handoff, stored_policy)

/* Calls ACT for each descriptor that is open. */
void handoff_each_descriptor(struct handoff *self, void (*act)(int *fd));
