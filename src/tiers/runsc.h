/* Finding gVisor's runsc. */
#pragma once

#include "tiers/tier.h"

#define RUNSC_OLDEST 20240729

/* The policy's `engines.runsc`; else the first that is new enough beside Cordon, in /usr/local/bin
 * or in /usr/bin. When it fails for age, ENGINE still describes what was found. */
int runsc_find(const struct state *state, const struct policy *policy, struct engine *engine,
               struct error *err);
/* The YYYYMMDD in a version, or 0. */
unsigned runsc_release_date(const char *version);
