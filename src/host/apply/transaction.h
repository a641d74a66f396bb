/* One apply or undo, as the audit log records it. Success is logged just before the last step, so
 * no change goes unrecorded. A later record of failure with the same id cancels that record. */
#pragma once

#include "host/audit/audit.h"
#include "host/state/history.h"

#include <signal.h>

struct transaction {
    const struct box *box;
    const struct apply_record *record;
    bool is_undo;
    char id[9];
    struct audit *audit;
    sigset_t signals; /* those that were blocked before */
};

/* Blocks all signals until transaction_close, so that only SIGKILL leaves anything half done. */
int transaction_open(const struct state *state, const struct box *box, bool is_undo,
                     const struct apply_record *record, struct transaction *txn, struct error *err);
void transaction_close(struct transaction *txn);
/* FAILURE is NULL for a success. */
int transaction_log(struct transaction *txn, const char *failure, struct error *err);
/* Logs a failure if RESULT is negative, and gives RESULT. */
int transaction_end(struct transaction *txn, int result, const struct error *err);
/* Logs that the transaction ID of a killed command has been rolled back. */
void transaction_log_interrupted(const struct state *state, const char *box_id, bool is_undo,
                                 const char *id);
