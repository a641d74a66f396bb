/* Runs a program of the host on input that is not trusted, in a box of the process tier. */
#pragma once

#include "host/tiers/tier.h"
#include "lib/confine/filter.h"

struct tool {
    uid_t uid;              /* who to be, if started by root */
    struct root_plan *plan; /* what it works on; the host's system is added */
    char *const *argv;      /* the first is its absolute path */
    /* Capabilities in its own user namespace, which count only for the box's own files. */
    uint32_t capabilities;
    /* Runs just before it is confined, as root of its namespaces; may be NULL. */
    int (*prepare)(void *context, struct error *err);
    void *context;
    const struct sock_fprog *filter; /* NULL for that of a box */
};

/* LINK becomes its descriptor 3, and DIAGNOSTICS its output. It dies with this thread. */
pid_t tool_start(const struct tool *tool, int link, int diagnostics, struct error *err);
/* Runs it to its end, showing DOING as progress. A failure quotes its last words. */
int tool_run(const struct tool *tool, const char *doing, struct error *err);
/* Adds the program at PATH to PLAN, unless it lies in the host's system folders. */
int tool_add_program(const char *path, struct root_plan *plan, struct error *err);
/* Adds both. */
int tool_describe(const char *path, struct root_plan *plan, struct error *err);
