#include "host/apply/transaction.h"

#include "lib/base/text.h"

#include <sodium.h>

int attempt_open(const struct state *state, const struct box *box, bool is_undo,
                 const struct apply_record *record, struct attempt *attempt, struct error *err)
{
    *attempt = (struct attempt){ box, record, is_undo };
    snprintf(attempt->id, sizeof attempt->id, "%08x", randombytes_random());
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &attempt->signals);
    return audit_open(state, box, &attempt->audit, err);
}

void attempt_close(struct attempt *attempt)
{
    audit_close(&attempt->audit);
    if (attempt->box)
        pthread_sigmask(SIG_SETMASK, &attempt->signals, NULL);
}

int attempt_log(struct attempt *attempt, const char *failure, struct error *err)
{
    static const char *const events[2][2] = { { "apply", "apply_failed" },
                                              { "undo", "undo_failed" } };
    const struct apply_record *record = attempt->record;
    AUTO_JSON *fields =
        json_pack("{s:s, s:s, s:o}", "outcome", failure ? "failed" : "done", "attempt", attempt->id,
                  "folder", json_lossy(attempt->box->workspace));
    const char *branch = record && record->branch && record->branch[0] ? record->branch : NULL;
    AUTO_JSON *what = record
                          ? json_pack("{s:s, s:I, s:o}", "digest", record->digest, "files",
                                      (json_int_t)record->taken.count, "branch", json_lossy(branch))
                          : json_object();
    if (json_object_update(fields, what) < 0 ||
        (failure && json_object_set_new(fields, "error", json_lossy(failure)) < 0))
        return fail_memory(err);
    return audit_record(attempt->audit, events[attempt->is_undo][failure != NULL], SOURCE_HOST,
                        take_ptr(&fields), err);
}

int attempt_end(struct attempt *attempt, int result, const struct error *err)
{
    if (result < 0)
        attempt_log(attempt, err->text, &(struct error){ 0 });
    return result;
}

void attempt_log_interrupted(const struct state *state, const char *box_id, bool is_undo,
                             const char *id)
{
    AUTO(box_close) struct box box = BOX_INIT;
    AUTO(attempt_close) struct attempt attempt = { 0 };
    struct error ignored;
    if (box_find(state, box_id, &box, &ignored) == 0 &&
        attempt_open(state, &box, is_undo, NULL, &attempt, &ignored) == 0 &&
        text_copy(attempt.id, sizeof attempt.id, id) == 0)
        attempt_log(&attempt, "it was interrupted, and has been taken back", &ignored);
}
