/* The host's programs that tiers are built on. They are never looked up in PATH. */
#pragma once

#include "host/state/state.h"
#include "lib/policy/policy.h"

#include <limits.h>

struct engine {
    char path[PATH_MAX]; /* "" for a tier that has none */
    char version[64];
    char prepared[96]; /* what the tier's prepare step leaves for its start */
};

struct engine_kind {
    const char *name;      /* its key under `engines`, and its name if it lies beside Cordon */
    const char *places[4]; /* where else to look */
    const char *package;   /* what to install */
    const char *greeting;  /* what comes before the version in `--version`; NULL not to ask */
    /* Runs in the child before `--version`, as in struct spawn. May be NULL. */
    int (*prepare)(void *context, struct error *err);
};

/* Takes the one that the policy names, else the first that is there. POLICY may be NULL. */
int engine_find(const struct state *state, const struct policy *policy,
                const struct engine_kind *kind, struct engine *engine, struct error *err);
/* Sets the version of the program at ENGINE's path. */
int engine_read_version(const struct state *state, const struct engine_kind *kind,
                        struct engine *engine, struct error *err);
