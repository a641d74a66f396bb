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
/* True if PROCESS was started by this one, at any remove. */
bool process_is_ours(const struct process_list *list, const struct process *process);
/* True if TEXT is in its arguments or its environment. */
bool process_shows(const struct process *process, const char *text);

struct namespace_name {
    char text[96];
};

/* This process's. It includes the kernel's boot id, since every kernel numbers its first alike. */
struct namespace_name pid_namespace(void);
