/* Landlock: once it is enforced, the process reaches only the files that it was granted. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <stddef.h>

#define LANDLOCK_ABI_NEEDED 2

enum grant_access {
    GRANT_READ = 1,
    GRANT_WRITE = 2,
    GRANT_EXECUTE = 4,
    GRANT_DEVICES = 8, /* ioctl on devices, as terminals need */
};

/* A file, or a folder and all beneath it. A path that does not exist grants nothing. */
struct grant {
    const char *path; /* NULL to grant what FD refers to */
    unsigned access;
    int fd;
};

/* The kernel's Landlock version, if it is new enough. */
int landlock_abi(struct error *err);
/* Needs no_new_privs. Where the kernel can, it also keeps signals and abstract sockets from leaving
 * the confined processes. */
int landlock_restrict(const struct grant *grants, size_t count, struct error *err);
