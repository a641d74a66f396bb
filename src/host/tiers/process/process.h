/* The steps of the process tier that also confine engines and tools. */
#pragma once

#include "host/tiers/tier.h"

/* Mounts /dev and /proc in STAGE's root, makes that root read-only, and pivots into it. */
int process_enter_root(int stage, struct error *err);
/* Uses Landlock to allow writes only where PLAN has a writable or scratch entry. */
int process_restrict_files(const struct root_plan *plan, struct error *err);
/* Starts a box whose init is told that it is on PLATFORM. */
pid_t process_start(const struct launch *launch, const char *platform, struct error *err);
