/* Landlock: once it is enforced, the process can open only the paths that its rules allow. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <stddef.h>

#define LANDLOCK_ABI_NEEDED 2

enum path_access {
    ACCESS_READ = 1,
    ACCESS_WRITE = 2,
    ACCESS_EXECUTE = 4,
    ACCESS_DEVICES = 8,    /* ioctl on devices, as terminals need */
    ACCESS_WHITEOUTS = 16, /* making character devices, which an overlay's whiteouts are */
};

/* Allows access to a file, or to a folder and all beneath it. A missing path is skipped. */
struct path_rule {
    const char *path; /* NULL to use FD instead */
    unsigned access;
    int fd;
};

/* The kernel's Landlock version, if it is new enough. */
int landlock_abi(struct error *err);
/* Needs no_new_privs. Where the kernel can, it also keeps signals and abstract sockets from leaving
 * the confined processes. */
int landlock_restrict(const struct path_rule *rules, size_t count, struct error *err);
