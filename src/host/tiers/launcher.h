/* What every tier starts from: pid 1 of new user, mount, pid, net, ipc, uts and cgroup namespaces,
 * with the box's root built. It never holds the host's uid 0. */
#pragma once

#include "host/tiers/tier.h"

struct launcher_steps {
    uid_t inside_uid;
    /* STAGE holds the box's root as "root". This pivots away from the host's file system. */
    int (*confine)(const struct launch *launch, int stage, struct error *err);
    const char *program; /* its path after the pivot */
    char *const *argv;
    char *const *envp;
    const int *input; /* may be NULL; what it holds once confined becomes standard input */
};

pid_t launcher_start(const struct launch *launch, const struct launcher_steps *steps,
                     struct error *err);
