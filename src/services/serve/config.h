/* The owner's settings for `cordon serve` or `cordon mcp`: the most that a client can have. */
#pragma once

#include "host/config/policy_sources.h"

/* Where a box with no copy of a workspace works: the folder that code written for E2B expects. */
#define EMPTY_WORKSPACE "/home/user"

struct serve_config {
    struct state state;
    const char *name; /* "serve" or "mcp": neither reaches the other's boxes */
    struct policy_flags flags;
    struct strlist run_options; /* the flags again, for `cordon run` */
    struct strlist workspaces;  /* with links resolved */
    char *empty_workspace;      /* its path in the box */
    size_t boxes_max;
    uint32_t instance; /* random and not 0: distinguishes this process from other servers */
};

#define BOXES_MAX_DEFAULT 64

/* The caller has set `name`, `flags` and `boxes_max`. This checks the policy, and changes to the
 * root folder, so that a project's policy applies only if the project is among WORKSPACES. */
int serve_config_open(struct serve_config *config, const struct strlist *workspaces,
                      struct error *err);
void serve_config_close(struct serve_config *config);
/* The policy that a new box would have now, without the proxy's password. WORKSPACE is NULL for an
 * empty one. */
int serve_config_policy(const struct serve_config *config, const char *workspace,
                        struct policy *policy, struct error *err);
