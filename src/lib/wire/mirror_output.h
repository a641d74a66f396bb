/* Writes the records of lib/link/mirror.h to a blocking descriptor. It needs no event loop. */
#pragma once

#include "lib/link/mirror.h"

#include <sys/stat.h>

struct mirror_output {
    int fd;
    uint64_t room; /* how many more bytes may be written; past that, -EFBIG */
    struct buf queued;
};

/* Queues RECORD, and writes the queue once it is large. */
int mirror_put(struct mirror_output *out, struct mirror_record record);
/* Queues all the records of a regular FILE, whose fstat is STATUS. Holes are skipped. */
int mirror_put_file(struct mirror_output *out, const char *name, int file,
                    const struct stat *status);
/* Queues the record of the link LINK in FOLDER. */
int mirror_put_link(struct mirror_output *out, const char *name, int folder, const char *link);
int mirror_flush(struct mirror_output *out);
