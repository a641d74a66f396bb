/* Starts cordon-summary, which does for the monitor all that needs a box's files or git. */
#pragma once

#include "host/handoff/handoff.h"
#include "lib/base/child.h"

/* cli/summary/main.c lists the actions. CLAIM is the box's, or -1 while it runs. */
int summary_start(const struct handoff *run, char *action, uint64_t disk_limit, int claim,
                  struct child *child, struct error *err);
