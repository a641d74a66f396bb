/* Which project policies the user has read and pinned: trust/HASH.json in the state folder, where
 * HASH is of the workspace's path. */
#pragma once

#include "base/buf.h"
#include "store/state.h"

#define PROJECT_POLICY ".cordon.yaml"

enum trust {
    TRUST_NEVER_GIVEN,
    TRUST_OUTDATED, /* other content was pinned */
    TRUST_HOLDS,
};

/* Gives an enum trust. */
int trust_check(const struct state *state, const char *workspace, const struct buf *content,
                struct error *err);
int trust_pin(const struct state *state, const char *workspace, const struct buf *content,
              struct error *err);
/* Gives 1 if there was a pin, else 0. */
int trust_revoke(const struct state *state, const char *workspace, struct error *err);
