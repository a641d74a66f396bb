/* The memory of the host and of a box, as /proc gives them, with no cgroup. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct host_memory {
    uint64_t total; /* 0 if the kernel does not say */
    uint64_t available;
};

struct host_memory memory_of_host(void);

/* What would be freed by stopping the box whose first process is BOX_PID. DISK is the device of its
 * folder. A process that lowered its OOM score gets it back; -EPERM if that cannot be done. This
 * can be slow and frees nothing, so call it in a child. */
int memory_of_box(pid_t box_pid, dev_t disk, uint64_t *bytes);
