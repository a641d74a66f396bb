/* Starts a box's first process, for every tier. That process is pid 1 of new user, mount, pid, net,
 * ipc, uts and cgroup namespaces, has the box's root built, and is never the host's uid 0. */
#pragma once

#include "host/tiers/tier.h"

struct launcher_steps {
    uid_t inside_uid;
    /* STAGE holds the box's root as "root". Must pivot away from the host's file system. */
    int (*confine)(const struct launch *launch, int stage, struct error *err);
    const char *program; /* its path after the pivot */
    char *const *argv;
    char *const *envp; /* NULL for an empty environment */
    const int *input;  /* standard input, read after `confine` has run; may be NULL */
};

pid_t launcher_start(const struct launch *launch, const struct launcher_steps *steps,
                     struct error *err);
