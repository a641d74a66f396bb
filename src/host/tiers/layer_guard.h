/* Starts the layer guard, which src/box/layer_guard.c describes. */
#pragma once

#include "lib/confine/filter.h"
#include "lib/confine/root_plan.h"

/* False in a container whose runtime listens to system calls: Linux allows only one listener. */
bool layer_guard_is_possible(void);

/* Call this after the pivot, while the launcher still has its capabilities. ROOT is the prefix of
 * the plan's paths. FILTER selects the calls, of this process and its children, that the guard
 * sees. Does nothing if the plan has no layer. */
int layer_guard_start(const struct root_plan *plan, const char *root,
                      const struct sock_fprog *filter, struct error *err);
