#include "host/apply/journal.h"

#include "host/apply/steps.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/changeset/stored.h"

#define STAGING_PREFIX ".cordon-apply-"

struct journal {
    char box_id[BOX_ID_LENGTH + 1];
    uint32_t number;
    bool is_undo;
    struct staging staging;
};

static const struct journal empty_journal = { .staging = { -1, -1, .contents = CONTENTS_INIT } };

static void journal_close(struct journal *journal)
{
    close_fd(&journal->staging.root);
    close_fd(&journal->staging.dir);
    contents_close(&journal->staging.contents);
}

static bool is_committed(const struct journal *journal, int box_dir)
{
    return box_dir >= 0 && (faccessat(box_dir, record_name(journal->number).text, F_OK, 0) == 0) !=
                               journal->is_undo;
}

static int remove_durably(int dir, const char *name)
{
    return (unlinkat(dir, name, 0) < 0 && errno != ENOENT) || fsync(dir) < 0 ? last_errno() : 0;
}

/* Each part can be repeated, so it is safe to be killed anywhere in this function. */
static int finish_or_roll_back(struct journal *journal, bool committed,
                               const struct workspace_lock *lock, struct error *err)
{
    struct staging *staging = &journal->staging;
    if (!committed && faccessat(lock->dir, MOVING_FILE, F_OK, 0) == 0)
        TRY(staging_roll_back(staging, err));
    int result = remove_durably(lock->dir, MOVING_FILE);
    if (result == 0)
        result = tree_remove(staging->root, staging->name);
    if (result == 0)
        result = remove_durably(lock->dir, JOURNAL_FILE);
    return result < 0 ? fail(err, result, "cannot clear away %s: %m", staging->name) : 0;
}

static int journal_save(const struct journal *journal, const struct workspace_lock *lock,
                        struct error *err)
{
    AUTO_BUF struct buf bytes = stored_begin(1);
    buf_put_string(&bytes, journal->box_id);
    buf_put_u32(&bytes, journal->number);
    buf_put_u8(&bytes, journal->is_undo);
    buf_put_string(&bytes, journal->staging.name);
    buf_put_changes(&bytes, journal->staging.steps);
    return stored_write(lock->dir, JOURNAL_FILE, &bytes, SURVIVES_POWER_LOSS, err);
}

static int run_steps(struct journal *journal, struct transaction *txn,
                     const struct workspace_lock *lock, struct error *err)
{
    const struct box *box = txn->box;
    TRY(journal_save(journal, lock, err));
    TRY(staging_fill(&journal->staging, err));
    int result = file_replace(lock->dir, MOVING_FILE, "", 0, SURVIVES_POWER_LOSS);
    if (result < 0)
        return fail(err, result, "cannot write the journal: %m");
    TRY(staging_move_in(&journal->staging, err));
    TRY(transaction_log(txn, NULL, err));
    if (!journal->is_undo)
        return record_save(box->fd, journal->number, txn->record, err);
    result = remove_durably(box->fd, record_name(journal->number).text);
    return result < 0 ? fail(err, result, "cannot remove the record of the apply: %m") : 0;
}

int journal_run(struct transaction *txn, const struct workspace_lock *lock, size_t number,
                const struct changes *steps, struct error *err)
{
    const struct box *box = txn->box;
    AUTO(journal_close) struct journal journal = empty_journal;
    text_copy(journal.box_id, sizeof journal.box_id, box->id);
    journal.number = (uint32_t)number;
    journal.is_undo = txn->is_undo;
    struct staging *staging = &journal.staging;
    staging->steps = steps;
    staging->attributes = &txn->record->attributes;
    snprintf(staging->name, sizeof staging->name, STAGING_PREFIX "%s", txn->id);
    contents_open(&staging->contents, box->fd);
    TRY(staging->root = open_workspace(box->workspace, O_RDONLY, err));
    int result = run_steps(&journal, txn, lock, err);
    bool committed = result == 0 || is_committed(&journal, box->fd);
    struct error cleanup_error;
    if (finish_or_roll_back(&journal, committed, lock, &cleanup_error) < 0)
        say("%s; the next `cordon diff` tries again", cleanup_error.text);
    return committed ? 0 : result;
}

static int recover(const struct state *state, const char *workspace,
                   const struct workspace_lock *lock, struct reader *fields, struct error *err)
{
    AUTO(journal_close) struct journal journal = empty_journal;
    AUTO_CHANGES struct changes steps = { 0 };
    struct staging *staging = &journal.staging;
    text_copy(journal.box_id, sizeof journal.box_id, reader_string(fields, BOX_ID_LENGTH));
    journal.number = reader_u32(fields);
    journal.is_undo = reader_u8(fields);
    text_copy(staging->name, sizeof staging->name, reader_string(fields, sizeof staging->name - 1));
    reader_changes(fields, &steps);
    fields->failed |= !text_after(staging->name, STAGING_PREFIX) || strchr(staging->name, '/');
    TRY(stored_finish(fields, JOURNAL_FILE, err));
    staging->steps = &steps;
    AUTO_CLOSE int box_dir = box_folder_open(state, journal.box_id);
    contents_open(&staging->contents, box_dir);
    TRY(staging->root = open_workspace(workspace, O_RDONLY, err));
    bool committed = is_committed(&journal, box_dir);
    if (!committed)
        transaction_log_interrupted(state, journal.box_id, journal.is_undo,
                                    staging->name + strlen(STAGING_PREFIX));
    TRY(finish_or_roll_back(&journal, committed, lock, err));
    say("an %s in %s was interrupted; it has now been %s", journal.is_undo ? "undo" : "apply",
        workspace, committed ? "finished" : "taken back");
    return committed && journal.is_undo;
}

int journal_lock_and_recover(const struct state *state, const struct box *box,
                             struct workspace_lock *lock, struct error *err)
{
    TRY(workspace_lock_to_recover(state, box, lock, err));
    AUTO_BUF struct buf bytes = { 0 };
    struct reader fields;
    int result = stored_read(lock->dir, JOURNAL_FILE, 1, &bytes, &fields, err);
    if (result == -ENOENT)
        return 0;
    if (result >= 0)
        result = recover(state, box->workspace, lock, &fields, err);
    return result < 0 ? fail_within(err, "an interrupted apply cannot be settled") : result;
}

int journal_recover(const struct state *state, const struct box *box, struct error *err)
{
    AUTO(workspace_unlock) struct workspace_lock lock = WORKSPACE_LOCK_INIT;
    TRY(journal_lock_and_recover(state, box, &lock, err));
    return 0;
}
