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
/* The last step, for a box with a set-up and no sudo. */
int root_describe_setup(const struct state *state, const struct box *box, struct root_plan *plan,
                        struct error *err);
/* Fills the empty plan TOPS with the box's system, each top folder as one entry. */
int root_describe_tops(const struct state *state, const struct box *box, struct root_plan *tops,
                       struct error *err);
/* At a box's first start with sudo: saves, as its system, the files that its set-up's layer cannot
 * show with their owners. */
int root_seed_system(const struct state *state, const struct box *box, struct error *err);

/* True if the box gets the host's system folders one by one, and not by root_describe_tops. */
static inline bool root_is_plain(const struct box *box, const struct policy *policy)
{
    return !box->image[0] && !box->setup[0] && !policy->system.sudo;
}
