/* What `run` and `resume` share. */
#pragma once

#include "host/state/box.h"
#include "lib/policy/policy.h"

struct restart {
    const struct box *box;
    char *const *argv;  /* or NULL for the policy's command */
    const char *folder; /* or NULL for the top of the workspace */
    bool detach;
    bool needs_terminal; /* a detached command gets one even if this process has none */
    const struct strlist *publish;
    bool no_publish;
    bool no_project_policy;
    bool json; /* a detached box's name is printed as JSON */
};

/* As `cordon run --name`, from any folder. Gives the exit code. */
int run_again(const struct restart *restart);

void cli_say_detached(const struct box *box);

/* Fills POLICY, which the caller frees, with only the profile NAME. True if that is an agent's
 * profile, which is one with a resume line. */
bool load_agent_profile(const struct state *state, const char *name, struct policy *policy);
