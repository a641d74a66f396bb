/* Starts the layer guard, which src/box/layer_guard.c describes. */
#pragma once

#include "lib/confine/filter.h"
#include "lib/confine/root_plan.h"

/* False in a container whose runtime listens to system calls: Linux allows only one listener. */
bool layer_guard_is_possible(void);

/* For a launcher that has pivoted, and still has its capabilities. ROOT is what precedes the paths
 * of the plan. FILTER chooses the calls that the guard sees, from this process and its children.
 * It does nothing for a plan with no layer. */
int layer_guard_start(const struct root_plan *plan, const char *root,
                      const struct sock_fprog *filter, struct error *err);
