/* Finding gVisor's runsc, and what differs between its releases. */
#pragma once

#include "host/tiers/tier.h"

#define RUNSC_OLDEST 20240729

enum runsc_trait {
    RUNSC_READS_LINK_ATTRIBUTES,
    RUNSC_NEEDS_SETFCAP,
    RUNSC_HAS_WHOLE_TERMINALS,
};

/* The policy's `engines.runsc`; else the first that is new enough beside Cordon, in /usr/local/bin
 * or in /usr/bin. When it fails for age, ENGINE still describes what was found. */
int runsc_find(const struct state *state, const struct policy *policy, struct engine *engine,
               struct error *err);
/* The YYYYMMDD in a version, or 0. */
unsigned runsc_release_date(const char *version);
/* For an engine that runsc_find accepted. */
bool runsc_has(const struct engine *engine, enum runsc_trait trait);
