/* A tier is one kind of isolation. Each gives the box the same root, init and two links. */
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
    void *context; /* private to the tier; passed to its `confine` step */
};

/* The arguments of a tier's prepare step: a box that is about to be made or restarted. */
struct box_setup {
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
    /* Finds the engine and other requirements, or says how to get them. POLICY may be NULL. */
    int (*check)(const struct state *state, const struct policy *policy, struct engine *engine,
                 struct error *err);
    /* Gives the pid of a child whose death ends every process of the box, and which dies with the
     * calling thread. The caller must be single-threaded. */
    pid_t (*start)(const struct launch *launch, struct error *err);

    /* Refuses unsupported features, and does slow work, before a box is made. May be NULL. */
    int (*prepare)(const struct box_setup *setup, struct error *err);
    /* Only for a tier that shares no folder with the host. Called after `start`, to start the
     * process that reads the box's changes from SOCKET and writes them on the host. */
    pid_t (*start_mirror)(const struct launch *launch, int socket, struct error *err);
    bool is_machine;        /* a VM: it uses KVM, and its RAM is its memory limit */
    bool runs_only_modules; /* WebAssembly only, so it is verified with probe.wasm */
};

extern const struct tier tier_gvisor;
extern const struct tier tier_process;
extern const struct tier tier_microvm;
extern const struct tier tier_vm;
extern const struct tier tier_wasm;
/* Ends with NULL. */
extern const struct tier *const tiers[];

int tier_find(const char *name, const struct tier **tier, struct error *err);
/* Refuses sudo and containers on a tier that has no kernel of its own to be root of. */
int tier_check_system(const struct tier *tier, const struct policy *policy, struct error *err);
