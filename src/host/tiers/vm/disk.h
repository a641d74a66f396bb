/* Block images for the vm tier, which mke2fs writes, confined. The host never reads one. */
#pragma once

#include "host/tiers/tier.h"

extern const struct engine_kind engine_mke2fs;

struct disk {
    const struct state *state;
    const struct policy *policy;
    int folder; /* in which the file NAME is made afresh, and given to UID */
    const char *name;
    uid_t uid;
    uint64_t room; /* to leave free */
    const char *doing;
};

/* Fills the disk with what PLAN has under ENGINE_BOX, less what its user cannot read. */
int disk_make(const struct disk *disk, struct root_plan *plan, struct error *err);

/* Builds the disk of the box's image, or else of the host's system folders, unless it is there and
 * up to date. Gives its path in the state folder. */
int disk_of_system(const struct needs *needs, char *path, size_t size, struct error *err);
