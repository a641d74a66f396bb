/* What the owner gave to `cordon serve` or `cordon mcp`: the most that a client can have. */
#pragma once

#include "host/config/policy_sources.h"

/* Where a box with no copy of a workspace works: the folder that code written for E2B expects. */
#define BLANK_WORKSPACE "/home/user"

struct offer {
    struct state state;
    const char *name; /* "serve" or "mcp": neither reaches the other's boxes */
    struct policy_flags flags;
    struct strlist run_options; /* the flags again, for `cordon run` */
    struct strlist workspaces;  /* with links resolved */
    char *blank;                /* the path of an empty workspace */
    size_t boxes_max;
    uint32_t instance; /* random and not 0: tells this process from earlier and later servers */
};

#define OFFER_BOXES_DEFAULT 64

/* `name`, `flags` and `boxes_max` are set already. This checks the policy, and then leaves the
 * current folder, so that no project takes part unless it is among WORKSPACES. */
int offer_open(struct offer *offer, const struct strlist *workspaces, struct error *err);
void offer_close(struct offer *offer);
/* The policy that a new box would have now, without the proxy's password. WORKSPACE is NULL for an
 * empty one. */
int offer_policy(const struct offer *offer, const char *workspace, struct policy *policy,
                 struct error *err);
