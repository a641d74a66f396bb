/* Starts QEMU for the microvm and vm tiers. QEMU is pid 1 of a process-tier box whose root has the
 * host's system folders. The guest's only devices are its console, two links and files. */
#pragma once

#include "host/tiers/tier.h"

/* Where QEMU finds the files that are given to it. */
#define QEMU_FILES "/run/cordon-engine"

struct machine {
    const char *platform;       /* the tier's name, as passed to init */
    const char *const *modules; /* kernel modules for the devices; ends with NULL */
    char *const *devices;       /* arguments for QEMU; ends with NULL */
    bool has_system_disk;
    struct root_plan *plan; /* the tier's own additions to QEMU's root */
    /* Runs in QEMU's root before QEMU is confined; may be NULL. Returns the descriptor that becomes
     * QEMU's standard input. */
    int (*start_helper)(const struct launch *launch, void *context, struct error *err);
    void *context;
};

int qemu_check(const struct state *state, const struct policy *policy, struct engine *engine,
               struct error *err);
/* Fails if KVM cannot be used, unless the box has --emulate. */
int qemu_prepare(const struct box_setup *setup, struct error *err);
/* Fails, with the fix, unless this user can use KVM. */
int qemu_try_kvm(struct error *err);
pid_t qemu_start(const struct launch *launch, const struct machine *machine, struct error *err);
