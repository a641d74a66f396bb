/* The box's root as a virtual machine gets it: partly as files, and partly as mounts to make. */
#pragma once

#include "host/tiers/tier.h"
#include "lib/base/buf.h"

/* Where the box's files are in the root of the host program that serves or copies them. */
#define ENGINE_BOX "/box"

/* True for the host's system folders, or an image's. */
bool entry_is_system(const struct root_entry *entry);

/* Adds the box's root to INTO, under ENGINE_BOX. Without the system, it has only its mount points.
 */
int guest_plan_files(const struct root_plan *box, bool with_system, struct root_plan *into,
                     struct error *err);
/* Writes GUEST_PLAN_PATH. The launch's plan must be sorted. */
void guest_plan_mounts(const struct launch *launch, bool has_system_disk, struct buf *out);
