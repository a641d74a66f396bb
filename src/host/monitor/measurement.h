/* How much disk or memory a box takes. A child process does the counting, because the box decides
 * how long that takes, and the monitor must go on enforcing the other limits. */
#pragma once

#include "host/state/box.h"

/* Starts as { 0 }, and can be used again once it has finished. */
struct measurement {
    pid_t pid;  /* 0 if none is in progress */
    int result; /* readable when it is done */
    uint64_t began;
    uint64_t rests_until;
};

/* The box's folder, by cordon-usage. */
int measurement_begin_disk(const struct box *box, struct measurement *measurement,
                           struct error *err);
/* The processes of the box that starts with BOX_PID, by cordon-memory. */
int measurement_begin_memory(const struct box *box, pid_t box_pid, struct measurement *measurement);

/* True if none is in progress, and the pause after the last one is over. */
bool measurement_is_due(const struct measurement *measurement);
bool measurement_is_done(const struct measurement *measurement);
/* Waits for the result. */
int measurement_finish(struct measurement *measurement, uint64_t *bytes);
void measurement_cancel(struct measurement *measurement);
