/* The processes that /proc shows, for the verifier on the host and the probe in a box. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define BOOT_ID_FILE "/proc/sys/kernel/random/boot_id"

struct process {
    pid_t pid;
    pid_t parent;
    char name[16];
};

struct process_list {
    struct process *items;
    size_t count;
};

void process_list_free(struct process_list *list);
int process_list_read(struct process_list *list);
/* True if PROCESS descends from the calling process. */
bool process_is_descendant(const struct process_list *list, const struct process *process);
/* True if TEXT is in the arguments or the environment of PROCESS. */
bool process_contains(const struct process *process, const char *text);

struct namespace_name {
    char text[96];
};

/* Names the caller's PID namespace. The boot id is included, because namespace numbers repeat
 * across kernels. */
struct namespace_name pid_namespace(void);
