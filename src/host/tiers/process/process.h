/* The steps of the process tier that also confine engines and tools. */
#pragma once

#include "host/tiers/tier.h"

/* Finishes the root in STAGE, and leaves the host's file system for it. */
int process_enter_root(int stage, struct error *err);
/* Lets the process write only where the plan does. */
int process_restrict_files(const struct root_plan *plan, struct error *err);
/* Starts a box whose init is told that it is on PLATFORM. */
pid_t process_start(const struct launch *launch, const char *platform, struct error *err);
