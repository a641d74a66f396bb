/* One apply or undo, as the audit log has it. It is logged just before its last step, so it cannot
 * happen unrecorded. A record of failure with the same id takes that one back. */
#pragma once

#include "host/audit/audit.h"
#include "host/state/history.h"

#include <signal.h>

struct attempt {
    const struct box *box;
    const struct apply_record *record;
    bool is_undo;
    char id[9];
    struct audit *audit;
    sigset_t signals; /* those that were blocked before */
};

/* Blocks all signals until attempt_close, so that only SIGKILL leaves anything half done. */
int attempt_open(const struct state *state, const struct box *box, bool is_undo,
                 const struct apply_record *record, struct attempt *attempt, struct error *err);
void attempt_close(struct attempt *attempt);
/* FAILURE is NULL for a success. */
int attempt_log(struct attempt *attempt, const char *failure, struct error *err);
/* Logs the failure if RESULT is one, and gives RESULT. */
int attempt_end(struct attempt *attempt, int result, const struct error *err);
/* For the command that takes back what a killed one left. */
void attempt_log_interrupted(const struct state *state, const char *box_id, bool is_undo,
                             const char *id);
