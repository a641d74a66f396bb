/* How one of Cordon's own processes confines itself, before it reads a byte of hostile input. */
#pragma once

#include "lib/confine/filter.h"
#include "lib/confine/landlock.h"

#include <sys/types.h>

struct confinement {
    uid_t uid; /* who to become if started by root */
    bool keeps_network;
    const struct grant *grants;
    size_t grant_count;
    const struct sock_fprog *filter;
};

/* The process must have one thread. It still dies with its parent if it was going to. */
int confine_self(const struct confinement *how, struct error *err);
/* For reading what a box wrote, or for running a program that does. The process can read whatever
 * is granted, even at mode 000, and has no socket and no child. If root, it becomes UID and GID. */
int confine_file_reader(uid_t uid, gid_t gid, const struct grant *grants, size_t count,
                        struct error *err);
