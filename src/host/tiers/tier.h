/* A tier is one kind of boundary. Each gives the box the same root, init and two links. */
#pragma once

#include "host/agents/agent.h"
#include "host/state/box.h"
#include "host/tiers/engine.h"
#include "lib/confine/root_plan.h"
#include "lib/policy/policy.h"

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

/* A box that is about to be made, or started again. */
struct needs {
    const struct state *state;
    const struct box *box;
    const struct policy *policy;
    struct engine *engine;
    struct strlist *command;
    struct lent_programs *programs;
    bool publishes;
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

    /* Refuses what the tier lacks, and does its slow work, before a box is made. May be NULL. */
    int (*prepare)(const struct needs *needs, struct error *err);
    /* For a tier that shares no folder with the host, after its start: starts the process that
     * writes the box's changes, which come from SOCKET. */
    pid_t (*start_mirror)(const struct launch *launch, int socket, struct error *err);
    bool is_machine;        /* a virtual one: it wants KVM, and its size is its memory limit */
    bool runs_only_modules; /* and so is measured with probe.wasm */
};

extern const struct tier tier_gvisor;
extern const struct tier tier_process;
extern const struct tier tier_microvm;
extern const struct tier tier_vm;
extern const struct tier tier_wasm;
/* Ends with NULL. */
extern const struct tier *const tiers[];

int tier_find(const char *name, const struct tier **tier, struct error *err);
