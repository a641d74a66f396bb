#include "host/apply/transaction.h"

#include "lib/base/text.h"

#include <sodium.h>

int transaction_open(const struct state *state, const struct box *box, bool is_undo,
                     const struct apply_record *record, struct transaction *txn, struct error *err)
{
    *txn = (struct transaction){ box, record, is_undo };
    snprintf(txn->id, sizeof txn->id, "%08x", randombytes_random());
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &txn->signals);
    return audit_open(state, box, &txn->audit, err);
}

void transaction_close(struct transaction *txn)
{
    audit_close(&txn->audit);
    if (txn->box)
        pthread_sigmask(SIG_SETMASK, &txn->signals, NULL);
}

int transaction_log(struct transaction *txn, const char *failure, struct error *err)
{
    static const char *const events[2][2] = { { "apply", "apply_failed" },
                                              { "undo", "undo_failed" } };
    const struct apply_record *record = txn->record;
    AUTO_JSON *fields = json_pack("{s:s, s:s, s:o}", "outcome", failure ? "failed" : "done",
                                  "attempt", txn->id, "folder", json_lossy(txn->box->workspace));
    const char *branch = record && record->branch && record->branch[0] ? record->branch : NULL;
    AUTO_JSON *what = record
                          ? json_pack("{s:s, s:I, s:o}", "digest", record->digest, "files",
                                      (json_int_t)record->taken.count, "branch", json_lossy(branch))
                          : json_object();
    if (json_object_update(fields, what) < 0 ||
        (failure && json_object_set_new(fields, "error", json_lossy(failure)) < 0))
        return fail_memory(err);
    return audit_record(txn->audit, events[txn->is_undo][failure != NULL], SOURCE_HOST,
                        take_ptr(&fields), err);
}

int transaction_end(struct transaction *txn, int result, const struct error *err)
{
    if (result < 0)
        transaction_log(txn, err->text, &(struct error){ 0 });
    return result;
}

void transaction_log_interrupted(const struct state *state, const char *box_id, bool is_undo,
                                 const char *id)
{
    AUTO(box_close) struct box box = BOX_INIT;
    AUTO(transaction_close) struct transaction txn = { 0 };
    struct error ignored;
    if (box_find(state, box_id, &box, &ignored) == 0 &&
        transaction_open(state, &box, is_undo, NULL, &txn, &ignored) == 0 &&
        text_copy(txn.id, sizeof txn.id, id) == 0)
        transaction_log(&txn, "it was interrupted, and has been taken back", &ignored);
}
