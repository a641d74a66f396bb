/* What a box's main command wrote, for `cordon logs`. Each record is a descriptor (1 byte), a
 * length (4), and the bytes. The newest 8 to 16 MiB are kept, in two files. */
#pragma once

#include "host/state/box.h"

struct output_log {
    int folder; /* the box's; not owned */
    int fd;
    off_t size;
};

/* Starts an empty log. Each run of the box does this. */
int output_log_create(const struct box *box, struct output_log *log, struct error *err);
/* The log is not essential: output that cannot be written is lost, and the command goes on. */
void output_log_append(struct output_log *log, int descriptor, const void *bytes, size_t len);

typedef int output_reader(void *owner, int descriptor, const char *bytes, size_t len);

/* With FOLLOW, waits for more output until the box has stopped. */
int output_log_read(const struct box *box, bool follow, output_reader *on_output, void *owner,
                    struct error *err);

/* Before a run, this moves the last run's files among those of the earlier runs. Of those, the
 * newest 32 MiB are kept, in at most 1,000 files. */
void output_log_set_aside(const struct box *box);
/* Reads the runs before the last, oldest first. */
int output_log_read_earlier(const struct box *box, output_reader *on_output, void *owner,
                            struct error *err);
