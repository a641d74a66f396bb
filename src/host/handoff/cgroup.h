/* A cgroup that limits one box's memory, engine included. It lies inside Cordon's own cgroup. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The oom_score_adj of a box's processes: the kernel kills them before any others. */
#define OOM_FIRST "1000\n"

struct cgroup {
    int version; /* 1 or 2 */
    int parent;
    int folder;
    int procs; /* a process joins by writing "0" here */
    char name[32];
    pid_t sweeper; /* removes it if the lifeline ends first */
    int lifeline;
};

enum cgroup_state {
    CGROUP_FINE,        /* or there is none */
    CGROUP_RAN_OUT,     /* the kernel has killed a process for the box's limit */
    CGROUP_OUTER_LIMIT, /* the same, for a limit above it; version 1 cannot tell the two apart */
    CGROUP_UNLIMITED,   /* someone has taken the memory controller away */
};

#define CGROUP_INIT                                             \
    {                                                           \
        .parent = -1, .folder = -1, .procs = -1, .lifeline = -1 \
    }

/* Gives 1 or 2, the version that this user can make a cgroup in, or says how to get one. */
int cgroup_check(struct error *err);

int cgroup_create(struct cgroup *cgroup, uint64_t memory, struct error *err);
int cgroup_set_memory(const struct cgroup *cgroup, uint64_t memory, struct error *err);
enum cgroup_state cgroup_state(const struct cgroup *cgroup);
/* Its processes must have ended. */
void cgroup_remove(struct cgroup *cgroup);
