/* Carries out a guest's records on the box's own folders. No link is followed, and a file is
 * replaced only once all of it has arrived. */
#pragma once

#include "lib/link/mirror.h"

struct writer {
    int (*open_root)(uint64_t number);
    int folders[MIRROR_DEPTH_MAX + 1]; /* from the root down to the current one */
    size_t depth;
    int content; /* of the file that is arriving, or -1 */
    bool content_is_named;
    char arriving[40]; /* the name that it has before its own, which no file of the box's has */
};

/* Gives a negative errno; -EBADMSG for a record that is out of place. */
int writer_apply(struct writer *writer, const struct mirror_record *record);
/* Drops what has not arrived whole. */
void writer_close(struct writer *writer);
