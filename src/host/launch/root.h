/* The box's root, built from an allowlist. */
#pragma once

#include "host/agents/agent.h"
#include "lib/confine/root_plan.h"
#include "lib/policy/policy.h"

/* Everything: the system, /etc, HOME, scratch folders, what the policy lends, and the workspace. */
int root_describe(const struct state *state, const struct box *box, const struct policy *policy,
                  const struct lent_programs *programs, struct root_plan *plan, struct error *err);

/* The name that the command's user has inside. */
const char *root_user_name(void);

/* Its parts. */
int root_describe_etc(const struct state *state, const struct box *box, const struct policy *policy,
                      struct root_plan *plan, struct error *err);
int root_describe_lent(const struct state *state, const struct box *box,
                       const struct policy *policy, const struct lent_programs *programs,
                       struct root_plan *plan, struct error *err);
