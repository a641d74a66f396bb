/* The first half of `cordon run`, which ends when this process becomes the box's monitor.
 *
 *   run_box.c      gathers the policy, checks the tier, and makes the box and its copy
 *   launch.c       merges the grants, and starts the gate and the box's first process
 *   helper_box.c   runs a box for Cordon's own work, in the middle of a start
 *   pull*.c        pulls an image, in such a box
 *   environment.c  the box's variables
 *   root*.c        describes the box's root, which host/tiers/ builds
 */
#pragma once

#include "host/config/policy_sources.h"
#include "host/handoff/handoff.h"
#include "host/tiers/tier.h"

struct run_flags {
    struct policy_flags policy;
    const char *name;
    struct strlist workspaces;
    const char *workspace; /* the last of those */
    const char *workspace_mode;
    const char *image;
    const char *served;
    struct strlist publish;
    bool no_publish;
    bool emulate;
    bool detach;
    bool remove;
};

struct run {
    struct handoff handoff; /* filled in step by step */
    struct state *state;    /* the handoff's */
    struct box *box;        /* the handoff's */
    struct policy *policy;
    const struct tier *tier;
    struct engine engine;
    struct lent_programs programs;
    struct strlist hidden; /* from a new box's copy, as the user is told */
    bool is_helper;        /* see helper_box.h */
};

/* Finds the stopped box that FLAGS name, or makes a new one, and claims it, unless RUN already has
 * a claimed box. Fills in the policy, tier, engine, programs and default command. The handoff's
 * `is_new` is set once a box has been made, even if a later step fails. */
int run_prepare_box(const struct run_flags *flags, struct run *run, struct error *err);
/* One step of that: finds the engine of RUN's tier, and lets the tier prepare. */
int run_prepare_tier(struct run *run, struct error *err);
/* Starts the box, and executes cordon-monitor, which also reports a box that could not start. It
 * returns only if there is no monitor to do that, and then no process of the box is left. */
int run_launch(struct run *run, struct error *err);

/* Appends each valid certificate in FILE to CERTIFICATES, as a blob of DER, and passes on nothing
 * else, since the file may hold a private key too. Then fails if one was damaged, or if there was
 * none. */
int pem_read(const char *file, struct buf *certificates, struct error *err);
/* Fills in the handoff's `ca`, `own_roots` and `system_roots`. */
int certificates_read(const struct network_policy *network, struct handoff *handoff,
                      struct error *err);

int environment_build(const struct run *run, struct strlist *environment, struct error *err);
/* Where a command starts: the current folder, as a new string, or NULL outside BOX's workspace. */
char *start_folder(const struct box *box);
