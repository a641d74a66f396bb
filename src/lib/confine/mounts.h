/* Realises a root_plan as mounts. Everything is mounted by descriptor, and no link is followed, so
 * a box that left links in its own folders cannot steer a mount elsewhere. */
#pragma once

#include "lib/confine/root_plan.h"

#include <sys/types.h>

/* Where a launcher, in its own mount namespace, keeps what it is building. */
#define MOUNT_STAGE "/tmp"

/* For root, before it leaves root: in a new mount namespace, moves the plan's sources to where UID
 * can reach them. What is lent then appears to belong to UID. What is writable is never mapped,
 * since the box could then make a file that is setuid root. */
int mounts_map_to_user(struct root_plan *plan, uid_t uid, struct error *err);

/* A descriptor cannot be mounted from another mount namespace. So this notes where each source
 * lies, before the namespace is made; mounts_build opens it again, and checks that it is the same.
 */
int mounts_pin(struct root_plan *plan, struct error *err);

/* Builds the box's root as "root" in a new MOUNT_STAGE, and opens the stage. */
int mounts_build(struct root_plan *plan, struct error *err);

/* Each of these makes PATH beneath DIR if it is not there. */
int mount_memory(int dir, const char *path, const char *options, struct error *err);
/* A folder in memory that anyone can write, up to SIZE bytes. */
int mount_scratch(int dir, const char *path, uint64_t size, struct error *err);
int mount_proc(int dir, const char *path, struct error *err);
/* The few devices that lead nowhere, with terminals of the box's own. */
int mount_devices(int dir, const char *path, struct error *err);
/* ATTRIBUTES are MOUNT_ATTR_ bits. */
int mount_bind(int source, int dir, const char *path, unsigned attributes, struct error *err);

int mount_seal(int dir, const char *path, struct error *err);
/* Makes PATH the root, and lets go of the host's file system. */
int mounts_pivot(int dir, const char *path, struct error *err);
