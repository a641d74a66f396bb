/* The first half of `cordon fleet run`: reads the tasks, takes the snapshot, submits the job. */
#pragma once

#include "host/config/policy_sources.h"
#include "services/fleet/batch.h"

struct submit_flags {
    const char *workspace;
    const char *program;
    const char *megahertz;
    struct policy_flags policy;
};

/* Saves a new, locked batch, and submits it. After a failure nothing was submitted and nothing is
 * kept, unless the message says otherwise. -EINVAL for bad input. */
int batch_submit(const struct state *state, const char *task_file, const struct submit_flags *flags,
                 struct batch *batch, struct error *err);
