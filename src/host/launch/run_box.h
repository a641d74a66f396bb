/* The box that `cordon run` is to start: a new one, or a stopped one of the same name. */
#pragma once

#include "host/config/policy_sources.h"
#include "host/monitor/monitor.h"

struct run_flags {
    struct policy_flags policy;
    const char *name;
    struct strlist workspaces;
    const char *workspace; /* the last of those */
    const char *workspace_mode;
    const char *image;
    const char *served;
    struct strlist publish;
    bool emulate;
    bool detach;
    bool remove;
};

/* Fills in the run's claimed box, policy, tier, engine, programs and default command. *IS_NEW is
 * set once a box has been made, even if a later step fails. */
int run_prepare_box(const struct run_flags *flags, struct run *run, bool *is_new,
                    struct error *err);
