/* A target is a place where the probe can be run: a sandbox, or none. */
#pragma once

#include "services/verify/command.h"

enum target_kind {
    TARGET_BARE,   /* no sandbox: what most controls use */
    TARGET_CORDON, /* a box, with the lab's own state folder */
    TARGET_OTHER,
};

/* How cordon-probe gets into a sandbox that may not see the host's files. */
enum delivery {
    DELIVERY_PATH,       /* the prefix names it */
    DELIVERY_DESCRIPTOR, /* open, as descriptor 3 */
    DELIVERY_INPUT,      /* as standard input */
};

struct target {
    enum target_kind kind;
    struct lab *lab;
    struct strlist prefix; /* of the probe's words; for Cordon, only the program */
    enum delivery delivery;
    bool outside;   /* it cannot start in the lab's namespaces */
    bool may_leave; /* it may end up on the host's network, by way of a daemon */

    /* For Cordon. */
    char *policy;       /* the file of the profile that every box gets */
    const char *engine; /* the name of the tier's, or NULL */
    struct site *site;  /* or NULL, if no probe needs one */
    bool emulates;
    bool on_scratch; /* the probe is static, so no disk need be made of the host's system */
    /* For a tier that runs only modules; otherwise NULL. */
    char *module;  /* the probe, built for WASI */
    char *runtime; /* the tier's engine, on which the controls run too */
};

void target_free(struct target *target);
int target_bare(struct lab *lab, struct target *target, struct error *err);
/* Where SUBJECT's probe runs with no defence, and with PROJECT as its current folder. */
int target_control(const struct target *subject, const char *project, struct target *target,
                   struct error *err);
/* Checks that the probe runs there at all. */
int target_greet(const struct target *target, struct error *err);
