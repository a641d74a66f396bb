/* What the microvm and vm tiers share. QEMU is pid 1 of a box of the process tier, whose root has
 * the host's system, and the guest has no device but its console, its two links and its files. */
#pragma once

#include "host/tiers/tier.h"

/* Where QEMU finds the files that are given to it. */
#define QEMU_FILES "/run/cordon-engine"

struct machine {
    const char *platform;       /* for init */
    const char *const *modules; /* beyond those for the links; this and the next end with NULL */
    char *const *devices;       /* QEMU's arguments */
    bool has_system_disk;
    struct root_plan *plan; /* what else is in QEMU's root */
    /* Runs in that root before QEMU is confined, and may be NULL. The descriptor that it gives
     * becomes QEMU's standard input. */
    int (*start_helper)(const struct machine *machine, struct error *err);
    void *helper; /* for that function */
    int diagnostics;
};

int qemu_check(const struct state *state, const struct policy *policy, struct engine *engine,
               struct error *err);
/* Refuses a box that may not emulate, if KVM cannot be used. */
int qemu_prepare(const struct needs *needs, struct error *err);
/* Fails, with the fix, unless this user can use KVM. */
int qemu_try_kvm(struct error *err);
pid_t qemu_start(const struct launch *launch, const struct machine *machine, struct error *err);
