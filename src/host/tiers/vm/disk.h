/* Disks for the vm tier. A confined mke2fs writes them, and the host never reads them. */
#pragma once

#include "host/tiers/tier.h"

extern const struct engine_kind engine_mke2fs;

struct disk {
    const struct state *state;
    const struct policy *policy;
    int folder; /* the file NAME is made anew here, and belongs to UID */
    const char *name;
    uid_t uid;
    uint64_t free_space; /* in bytes */
    const char *activity;
};

/* Fills the disk with PLAN's files under ENGINE_BOX, except those that its uid cannot read. */
int disk_make(const struct disk *disk, struct root_plan *plan, struct error *err);

/* Builds the disk for the box's image, or else for the host's system folders, unless an up-to-date
 * disk exists. Sets PATH, which is relative to the state folder. */
int disk_of_system(const struct box_setup *setup, char *path, size_t size, struct error *err);
