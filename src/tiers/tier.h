/* A tier is one kind of boundary. Each gives the box the same root, init and two links. */
#pragma once

#include "confine/root_plan.h"
#include "policy/policy.h"
#include "store/box.h"
#include "tiers/engine.h"

struct launch {
    const struct box *box;
    const struct policy *policy;
    const struct engine *engine;
    struct root_plan *plan;
    int control_link;
    int network_link;
    int diagnostics;  /* becomes the output of the engine and of init */
    int cgroup_procs; /* the launcher joins this cgroup first; or -1 */
    const struct state *state;
    void *context; /* the tier's own, for its launcher's steps */
};

struct tier {
    const char *name;
    const char *engine_name; /* its key under `engines`, or NULL */
    bool shares_kernel;
    /* Finds the engine and whatever else the tier needs, or says how to get it. POLICY may be NULL.
     */
    int (*check)(const struct state *state, const struct policy *policy, struct engine *engine,
                 struct error *err);
    /* Gives the pid of a child whose death ends every process of the box, and which dies with this
     * thread. The process must have one thread. */
    pid_t (*start)(const struct launch *launch, struct error *err);
};

extern const struct tier tier_gvisor;
extern const struct tier tier_process;
/* Ends with NULL. */
extern const struct tier *const tiers[];

int tier_find(const char *name, const struct tier **tier, struct error *err);
/* Kills the box, and waits until none of its processes is left. */
void tier_stop(pid_t pid);
