/* Running cordon-mirror, which reads and writes a box's trees so that this process need not. */
#pragma once

#include "lib/base/child.h"
#include "lib/link/mirror.h"

/* The descriptors from TREE_FD_FILE on. -1 stands for none. */
struct mirror_fds {
    int file;
    int root;
    int source;
    int claim; /* only held, so that a box's claim lasts while its files are being written */
};

/* WORDS is the mode and then its arguments, and ends with NULL. */
int mirror_program_start(char *const *words, uid_t uid, struct mirror_fds fds, struct child *child,
                         struct error *err);
/* Waits for the program, showing ACTIVITY. SAID gets what it printed, and so does ERR if it failed.
 * Gives -EINTR as soon as interrupt_is_pending. */
int mirror_program_finish(struct child *child, const char *activity, struct buf *said,
                          struct error *err);
