/* Finds engines: the host's programs that tiers are built on. PATH is never searched. */
#pragma once

#include "host/state/state.h"
#include "lib/policy/policy.h"

#include <limits.h>

struct engine {
    char path[PATH_MAX]; /* "" for a tier that has none */
    char version[64];
    char prepared[96]; /* set by the tier's prepare step, for its start step */
};

struct engine_kind {
    const char *name;           /* its key under `engines`, and its file name beside Cordon */
    const char *paths[4];       /* where else to look */
    const char *package;        /* what to install */
    const char *version_prefix; /* in the output of `--version`; NULL not to run that */
    /* Runs in the child before `--version`, as in struct spawn. May be NULL. */
    int (*prepare)(void *context, struct error *err);
};

/* Uses the path that POLICY names, else the first that exists. POLICY may be NULL. */
int engine_find(const struct state *state, const struct policy *policy,
                const struct engine_kind *kind, struct engine *engine, struct error *err);
/* Sets the version of the program at ENGINE's path. */
int engine_read_version(const struct state *state, const struct engine_kind *kind,
                        struct engine *engine, struct error *err);
