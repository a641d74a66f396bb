/* How much disk a box's folder takes. The tree is hostile, so `du` walks it, confined, with no
 * keys. */
#pragma once

#include "store/box.h"

struct measurement {
    pid_t pid;  /* 0 if none is under way */
    int result; /* readable when it is done */
};

int disk_usage_begin(const struct box *box, struct measurement *measurement, struct error *err);
/* Waits for the result. */
int disk_usage_finish(struct measurement *measurement, uint64_t *bytes, struct error *err);
void disk_usage_cancel(struct measurement *measurement);
