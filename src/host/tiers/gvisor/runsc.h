/* Finding gVisor's runsc, and what differs between its releases. */
#pragma once

#include "host/tiers/tier.h"

#define RUNSC_OLDEST 20240729

enum runsc_feature {
    RUNSC_READS_LINK_ATTRIBUTES,
    RUNSC_NEEDS_SETFCAP,
    RUNSC_HAS_FULL_TERMINALS,
};

/* Uses the policy's `engines.runsc`, else the first runsc that is new enough beside Cordon, in
 * /usr/local/bin or in /usr/bin. If runsc is too old, this fails but still fills in ENGINE. */
int runsc_find(const struct state *state, const struct policy *policy, struct engine *engine,
               struct error *err);
/* The YYYYMMDD in a version, or 0. */
unsigned runsc_release_date(const char *version);
/* ENGINE must have been accepted by runsc_find. */
bool runsc_has(const struct engine *engine, enum runsc_feature feature);
