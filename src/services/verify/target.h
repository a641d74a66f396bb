/* A target is where the probe runs: in a sandbox, or with no sandbox. */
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
    struct strlist prefix; /* the command before the probe's words; for Cordon, the program */
    enum delivery delivery;
    bool outside;              /* cannot start in the lab's namespaces */
    bool may_use_host_network; /* a daemon may attach it to the host's network */

    /* For Cordon. */
    char *policy;       /* the file of the profile that every box gets */
    const char *engine; /* the name of the tier's engine, or NULL */
    struct site *site;  /* or NULL, if no probe needs one */
    bool emulates;      /* boxes get --emulate */
    bool as_root;       /* the probe runs under sudo */
    bool on_scratch;    /* use the empty image: the static probe needs no system disk */
    /* For a tier that runs only modules; otherwise NULL. */
    char *module;  /* the probe, built for WASI */
    char *runtime; /* the tier's engine, on which the controls run too */
};

void target_free(struct target *target);
int target_bare(struct lab *lab, struct target *target, struct error *err);
/* Makes the control for SUBJECT: the same probe with no defence, working in PROJECT. */
int target_control(const struct target *subject, const char *project, struct target *target,
                   struct error *err);
/* Checks that the probe starts and answers in TARGET. */
int target_try_start(const struct target *target, struct error *err);
