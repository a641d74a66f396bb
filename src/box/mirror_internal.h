/* What the two halves of the guest's mirror share. */
#pragma once

#include "lib/base/file.h"
#include "lib/wire/mirror_output.h"

/* What the host was last told about one file or folder. */
struct known_file {
    char *name;
    mode_t mode;
    uint64_t inode; /* 0 if it must be sent again */
    int64_t changed;
    bool is_gone;
    struct known_file *children; /* sorted by name */
    size_t count;
};

struct mirror_root {
    int fd;
    struct known_file known;
};

struct mirror {
    struct mirror_output out;
    struct mirror_root *roots;
    size_t root_count;
    bool has_baseline;
    /* The records that lead to the current folder. Each is sent only when a file below it
     * changes. */
    struct mirror_record parents[MIRROR_DEPTH_MAX + 1];
    size_t depth;
    size_t announced;
};

/* mirror.c. Sends any unsent `parents`, then RECORD unless it is NULL. */
int mirror_send(struct mirror *mirror, const struct mirror_record *record);
void mirror_enter(struct mirror *mirror, const struct mirror_record *step);
int mirror_leave(struct mirror *mirror);

/* mirror_scan.c */
void known_free(struct known_file *known);
int scan_for_changes(struct mirror *mirror, int folder, struct known_file *known);
int scan_for_removals(struct mirror *mirror, int unused, struct known_file *known);
