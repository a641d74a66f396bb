/* Turns a box's root plan into what a virtual machine needs: files, and mounts for it to make. */
#pragma once

#include "host/tiers/tier.h"
#include "lib/base/buf.h"

/* Where the box's files are in the root of the host program that serves or copies them. */
#define ENGINE_BOX "/box"

/* Adds BOX's entries to INTO, under ENGINE_BOX. Unless WITH_SYSTEM, system entries are empty. */
int guest_plan_files(const struct root_plan *box, bool with_system, struct root_plan *into,
                     struct error *err);
/* Appends the content of GUEST_PLAN_PATH to OUT. The launch's plan must be sorted. */
void guest_plan_mounts(const struct launch *launch, bool has_system_disk, struct buf *out);
