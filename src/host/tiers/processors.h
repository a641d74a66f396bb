/* limits.cpus. A box and its engine are bound to that many of the host's processors. This needs no
 * cgroup, and programs that size their work by `nproc` see the limit. */
#pragma once

#include "host/tiers/tier.h"

#include <sched.h>

/* The number that the box gets: its limit, or all that this process may use if those are fewer.
 * It is 0 without a limit. POLICY may be NULL. */
unsigned processors_count(const struct policy *policy);
/* Boxes take the processors in turn, so that they spread out. Without a limit, CHOSEN is empty. */
int processors_choose(const struct launch *launch, cpu_set_t *chosen, struct error *err);
/* Binds this process and its descendants for good. Does nothing if CHOSEN is empty. */
int processors_bind(const cpu_set_t *chosen, struct error *err);
