/* Makes the mounts of a root_plan. Everything is mounted by descriptor and no link is followed, so
 * a box that left links in its own folders cannot redirect a mount. */
#pragma once

#include "lib/confine/root_plan.h"

#include <sys/types.h>

/* Where a launcher builds the box's root, in its own mount namespace. */
#define MOUNT_STAGE "/tmp"

/* For root, before it changes uid. In a new mount namespace, moves the plan's sources to where UID
 * can reach them. Lent files then appear to belong to UID. Writable folders are never mapped,
 * because the box could then make a file that is setuid root. */
int mounts_map_to_user(struct root_plan *plan, uid_t uid, struct error *err);

/* A descriptor from another mount namespace cannot be mounted. So, before the namespace is made,
 * this records each source's path. mounts_build reopens it, and checks that it is the same file. */
int mounts_record_paths(struct root_plan *plan, struct error *err);

/* Builds the box's root as "root" in a new MOUNT_STAGE, and opens the stage. */
int mounts_build(struct root_plan *plan, struct error *err);

/* Each of these makes PATH beneath DIR if it is not there. */
int mount_memory(int dir, const char *path, const char *options, struct error *err);
/* A folder in memory that anyone can write, up to SIZE bytes. */
int mount_scratch(int dir, const char *path, uint64_t size, struct error *err);
int mount_proc(int dir, const char *path, struct error *err);
/* A /dev with only harmless devices, and the box's own pseudo-terminals. */
int mount_devices(int dir, const char *path, struct error *err);
/* ATTRIBUTES are MOUNT_ATTR_ bits. */
int mount_bind(int source, int dir, const char *path, unsigned attributes, struct error *err);

int mount_make_read_only(int dir, const char *path, struct error *err);
/* Makes PATH the root, and unmounts the host's file system. */
int mounts_pivot(int dir, const char *path, struct error *err);
