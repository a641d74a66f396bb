/* Runs a tool (a program of the host) on untrusted input, in a box of the process tier. */
#pragma once

#include "host/tiers/tier.h"
#include "lib/confine/filter.h"

struct tool {
    uid_t uid;              /* the uid to change to, if started by root */
    struct root_plan *plan; /* the tool's files; the host's system folders are added */
    char *const *argv;      /* argv[0] is the tool's absolute path */
    /* Capabilities in the tool's user namespace, which apply only to files of its own uid. */
    uint32_t capabilities;
    /* Runs just before the tool is confined, with all capabilities; may be NULL. */
    int (*prepare)(void *context, struct error *err);
    void *context;
    const struct sock_fprog *filter; /* NULL for filter_box */
    bool appears_as_root; /* its uid is 0 in its user namespace, which gives it no more rights */
};

/* LINK becomes descriptor 3, and DIAGNOSTICS the output. The tool dies with the calling thread. */
pid_t tool_start(const struct tool *tool, int link, int diagnostics, struct error *err);
/* Waits for the tool, showing ACTIVITY as progress. A failure quotes the end of its output. */
int tool_run(const struct tool *tool, const char *activity, struct error *err);
/* Adds the program at PATH to PLAN, unless it lies in the host's system folders. */
int tool_add_program(const char *path, struct root_plan *plan, struct error *err);
/* Adds the host's system folders and the program at PATH to PLAN. */
int tool_describe(const char *path, struct root_plan *plan, struct error *err);
