/* What the gate's and the broker's main functions share. */
#pragma once

#include "lib/wire/link.h"

#include <sys/types.h>

struct worker {
    uid_t uid;
    struct event_base *loop;
    struct link *monitor;
    struct error failure;
};

/* Makes the loop and the link to the monitor, runs START, and then the loop until worker_stop. The
 * monitor is told why it ended. Gives the exit code. */
int worker_main(struct worker *worker, char **argv, const struct link_handler *handlers,
                int (*start)(struct worker *worker, struct error *err));
/* OWNER is the worker, so this can be a link's on_end. */
void worker_stop(void *owner, const struct error *why);
