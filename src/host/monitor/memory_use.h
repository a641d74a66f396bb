/* The memory of the host, as /proc gives it. memory/main.c adds up a box's. */
#pragma once

#include "lib/base/buf.h"

struct host_memory {
    uint64_t total; /* 0 if the kernel does not say */
    uint64_t available;
};

struct host_memory memory_of_host(void);

/* The value of a line such as "MemTotal:  512 kB", in bytes, or 0. */
uint64_t proc_field(const struct buf *text, const char *name);
