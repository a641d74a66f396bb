/* Helpers that mounts.c and idmap.c use. (mount_calls.c) */
#pragma once

#include "lib/confine/mounts.h"

#include <stdbool.h>
#include <sys/mount.h>

#define ATTRIBUTES_WRITABLE (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
#define ATTRIBUTES_READ_ONLY (ATTRIBUTES_WRITABLE | MOUNT_ATTR_RDONLY)

bool is_folder(int fd);
/* Opens the folder or file to mount on, making it if it is not there. */
int mount_point(int dir, const char *path, bool folder, struct error *err);
int mount_new(int dir, const char *path, const char *type, unsigned long flags, const char *options,
              struct error *err);
/* Makes all mounts private, covers MOUNT_STAGE with an empty tmpfs, and opens that. */
int mount_stage(struct error *err);
