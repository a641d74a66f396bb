/* Applies the records of lib/link/mirror.h, which are hostile, to folders. No link is followed, and
 * a file is replaced only once all of its new content has arrived. */
#pragma once

#include "lib/link/mirror.h"

struct writer {
    int (*open_root)(uint64_t number);
    int folders[MIRROR_DEPTH_MAX + 1]; /* from the root down to the current one */
    size_t depth;
    int content; /* of the file that is arriving, or -1 */
    bool content_is_named;
    char arriving[40]; /* its temporary name; random, so that no other file has it */
};

/* Gives a negative errno; -EBADMSG for a record that is out of place. */
int writer_apply(struct writer *writer, const struct mirror_record *record);
/* Drops a file that has only partly arrived. */
void writer_close(struct writer *writer);
/* Reads and applies records up to the next MIRROR_DONE. -EPIPE if IN ends before that. */
int writer_apply_round(int in, int (*open_root)(uint64_t number));
/* As writer_apply_round, but CHECK first sees each record, and may change or refuse it. */
typedef int record_check(void *context, struct mirror_record *record);
int writer_apply_checked(int in, int (*open_root)(uint64_t number), record_check *check,
                         void *context);
