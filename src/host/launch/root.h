/* Describes a box's root as a plan for a tier to build. Only what is listed comes from the host. */
#pragma once

#include "host/agents/agent.h"
#include "lib/confine/root_plan.h"
#include "lib/policy/policy.h"

/* Adds the system, /etc, HOME, scratch folders, the policy's read paths, and the workspace. */
int root_describe(const struct state *state, const struct box *box, const struct policy *policy,
                  const struct lent_programs *programs, struct root_plan *plan, struct error *err);

/* The user name that commands have in the box. */
const char *root_user_name(void);

/* The locale of a box whose system lacks the user's. */
#define BOX_LOCALE "C.UTF-8"

/* Sets the user's variables for the time zone and the locale, as far as they work in the box. */
int root_set_locale(const struct state *state, const struct box *box, struct strmap *variables);

/* Steps of root_describe. */
int root_describe_zone(const struct state *state, const struct box *box, struct root_plan *plan,
                       struct error *err);
int root_describe_browser_trust(const struct box *box, struct root_plan *plan, struct error *err);
int root_describe_etc(const struct state *state, const struct box *box, const struct policy *policy,
                      struct root_plan *plan, struct error *err);
int root_describe_read_paths(const struct state *state, const struct box *box,
                             const struct policy *policy, const struct lent_programs *programs,
                             struct root_plan *plan, struct error *err);
/* The last step, for a box with sudo. */
int root_describe_sudo(const struct state *state, const struct box *box,
                       const struct policy *policy, struct root_plan *plan, struct error *err);
