#include "host/apply/apply.h"

#include "host/apply/attributes.h"
#include "host/apply/journal.h"
#include "host/apply/steps.h"
#include "host/diff/unapplied.h"
#include "host/snapshot/project.h"
#include "host/state/syncs.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/credentials.h"

void apply_options_free(struct apply_options *options)
{
    strlist_free(&options->accept);
    strlist_free(&options->exclude);
}

void apply_outcome_free(struct apply_outcome *outcome)
{
    strlist_free(&outcome->blockers);
    strmap_free(&outcome->hazards);
    strmap_free(&outcome->followed);
    free(outcome->branch);
    proposal_free(&outcome->proposal);
    *outcome = (struct apply_outcome){ 0 };
}

static void planner_close(struct planner *planner)
{
    close_fd(&planner->root);
    changes_free(&planner->steps);
}

static int refuse_unreviewed(struct review *review, const struct apply_options *options,
                             struct apply_outcome *outcome, struct error *err)
{
    if (options->digest && text_equal(options->digest, review->digest.text))
        return 0;
    AUTO_STRLIST struct strlist unreviewed = { 0 };
    TRY(review_find_unreviewed(review, &unreviewed, err));
    for (size_t i = 0; i < unreviewed.count; i++)
        TRY(blocker_add(&outcome->blockers, unreviewed.items[i], "not as the last diff showed it",
                        err));
    if (options->digest && unreviewed.count == 0)
        for (EACH_CHANGE(change, &review->scan.changes))
            TRY(blocker_add(&outcome->blockers, change->path, "is among them now", err));
    const char *name = review->box->name, *flag = review->with_ignored ? " --ignored" : "";
    if (options->digest)
        return fail(err, -ESTALE,
                    "the changes of box %s do not have that digest; read `cordon diff %s%s` again",
                    name, name, flag);
    if (unreviewed.count > 0)
        return fail(err, -ESTALE,
                    "box %s has changed since its last diff; read `cordon diff %s%s` again", name,
                    name, flag);
    return 0;
}

static int select_changes(const struct review *review, const struct apply_options *options,
                          struct apply_record *record, struct apply_outcome *outcome,
                          struct error *err)
{
    for (EACH_CHANGE(change, &review->scan.changes)) {
        if (apply_excludes(options, change)) {
            outcome->excluded += change->omission || change_is_listed(change);
        } else if (change->omission) {
            TRY(blocker_add(&outcome->blockers, change->path, omission_text(change->omission),
                            err));
        } else if (change_is_gitlink(change) && !options->branch) {
            outcome->gitlinks++;
        } else {
            struct change *taken = changes_add(&record->taken, change->path, NULL, &change->after);
            if (!taken)
                return fail_memory(err);
            taken->flags = change->flags & CHANGE_IGNORED;
            outcome->files += change_is_listed(change);
        }
    }
    if (outcome->blockers.count > 0)
        return fail(err, -E2BIG, "these cannot be applied; leave each out with --exclude PATH");
    return 0;
}

/* The diff did not show the new path, so the user has not reviewed it as a hazard. */
static int merge_moved(struct review *review, const struct apply_options *options,
                       struct planner *planner, const struct change *change, const char *path,
                       struct apply_outcome *outcome, struct error *err)
{
    const struct change moved = { (char *)path, change->before, change->after };
    if (review_hazard_at(review, change, path) && !paths_cover(&options->accept, path))
        return blocker_add(planner->conflicts, path,
                           "you have moved a file that the box changed here, where that is a "
                           "hazard; --accept merges it",
                           err);
    TRY(merge_change(review, planner, &moved, err));
    return strmap_set(&outcome->followed, change->path, path) < 0 ? fail_memory(err) : 1;
}

/* Saves the attributes of files that are removed or renamed. A file that is only replaced needs no
 * copy, because the new file takes them from the old one. */
static int keep_attributes(struct review *review, int root, struct apply_record *record)
{
    for (EACH_CHANGE(at, &record->steps)) {
        if (!S_ISREG(at->before.mode) || S_ISREG(at->after.mode))
            continue;
        AUTO_BUF struct buf attributes = { 0 };
        AUTO_CLOSE int fd = open_beneath(root, at->path, O_PATH);
        const struct change *change = changes_find(&review->scan.changes, at->path);
        struct version kept = { .mode = S_IFREG };
        TRY(fd < 0 ? fd : attributes_read(fd, &attributes));
        content_hash(buf_text(&attributes), attributes.len, &kept);
        TRY(contents_keep(&review->contents, buf_text(&attributes), &kept));
        if (!changes_add(&record->attributes, at->path, NULL, &kept) ||
            (attributes.len > 0 && change && change->partner &&
             !changes_add(&record->attributes, change->partner->path, NULL, &kept)))
            return -ENOMEM;
    }
    changes_sort_distinct(&record->attributes);
    return 0;
}

static int plan_merge(struct review *review, const struct apply_options *options,
                      struct apply_record *record, struct apply_outcome *outcome, struct error *err)
{
    AUTO(planner_close)
    struct planner planner = { .keep = &review->contents, .conflicts = &outcome->blockers };
    AUTO_CHANGES struct changes moved = { 0 };
    TRY(planner.root = open_workspace(review->box->workspace, O_PATH, err));
    TRY(moved_find(review, planner.root, &moved, err));
    for (EACH_CHANGE(at, &review->scan.changes)) {
        if (apply_excludes(options, at) || change_is_gitlink(at))
            continue;
        const struct change *gone = changes_find(&moved, at->path);
        int merged =
            gone && gone->partner && !paths_cover(&options->exclude, gone->partner->path)
                ? merge_moved(review, options, &planner, at, gone->partner->path, outcome, err)
                : merge_change(review, &planner, at, err);
        TRY(merged);
        outcome->merged += (size_t)merged;
    }
    TRY(planner_add_folders(&planner, err));
    if (outcome->blockers.count > 0)
        return fail(err, -EEXIST,
                    "the box's work conflicts with yours; change your side, leave each out with "
                    "--exclude PATH, or take it all with --branch NAME and merge with git");
    TRY(planner_add_pruning(&planner, err));
    int result = changes_move(&record->steps, &planner.steps)
                     ?: keep_attributes(review, planner.root, record);
    return result < 0 ? fail(err, result, "cannot keep the attributes of your files: %m") : 0;
}

/* The pack has the box's files, which become the new base, and the user's, for an undo. */
static int keep_pack(const struct review *review, struct error *err)
{
    AUTO_CLOSE int packs = make_folders_beneath(review->box->fd, CONTENTS_FOLDER, 0700);
    return review_keep_pack(review, packs, err);
}

static void drop_pack(const struct box *box, const struct workspace_lock *lock, uint64_t pack)
{
    AUTO_CLOSE int packs = open_beneath(box->fd, CONTENTS_FOLDER, O_PATH | O_DIRECTORY);
    if (!journal_is_pending(lock))
        unlinkat(packs, pack_name(pack).text, 0);
}

/* Gives 1 if the box may have committed a file that this apply skips: an ignored file, or a file
 * that the box does not have checked out. */
static int leaves_committed_files(const struct review *review, const struct box_git *git,
                                  struct error *err)
{
    bool skips_ignored = !review->with_ignored && review->scan.ignored > 0;
    AUTO_BUF struct buf paths = { 0 };
    AUTO_CHANGES struct changes base = { 0 };
    const char *start = review->origin.head;
    TRY(git_call(&git->git,
                 start[0] ? GIT_ARGUMENTS("diff-tree", "-r", "-z", "--name-only", "--diff-filter=d",
                                          "--ignore-submodules", start, "HEAD")
                          : GIT_ARGUMENTS("ls-tree", "-r", "-z", "--name-only", "HEAD"),
                 NULL, &paths, err));
    TRY(base_load_synced(review->box->fd, &base, err));
    for (const char *path = NULL; (path = git_next_field(&paths, path));) {
        const struct change *shown = changes_find(&review->scan.changes, path)
                                         ?: changes_find(&review->history.applied, path);
        const struct change *known = shown ?: changes_find(&base, path);
        const struct change *tracked = changes_find(&review->scan.index, path);
        if ((skips_ignored && (!known || (known->flags & CHANGE_IGNORED))) ||
            (!shown && tracked && (tracked->flags & INDEX_MAY_BE_ABSENT)))
            return 1;
    }
    return 0;
}

/* Once all their files are applied, the box's commits no longer count as unapplied work. */
static void record_head(const struct review *review, struct apply_record *record,
                        struct apply_outcome *outcome)
{
    AUTO(box_git_free) struct box_git git = { 0 };
    struct error ignored;
    enum git_use use = review->scan.git_use;
    outcome->has_commits = unapplied_commits(review->state, review->box, use, &ignored) > 0;
    if (outcome->has_commits && use == GIT_USED && outcome->excluded + outcome->gitlinks == 0 &&
        box_git_open(review->state, review->box, NULL, &git, &ignored) == 0 &&
        leaves_committed_files(review, &git, &ignored) == 0)
        text_copy(record->head, sizeof record->head, review->scan.head);
}

static int apply_to_tree(struct review *review, const struct workspace_lock *lock,
                         const struct apply_options *options, struct apply_record *record,
                         struct apply_outcome *outcome, struct error *err)
{
    const struct box *box = review->box;
    AUTO(transaction_close) struct transaction txn = { 0 };
    TRY(apply_refuse_hazards(options, &review->scan.changes, outcome, err));
    if (record->taken.count == 0)
        return 0;
    TRY(plan_merge(review, options, record, outcome, err));
    record->pack = review->contents.new_pack;
    TRY(transaction_open(review->state, box, false, record, &txn, err));
    int result = keep_pack(review, err)
                     ?: journal_run(&txn, lock, record_count(box->fd) + 1, &record->steps, err);
    if (result < 0)
        drop_pack(box, lock, record->pack);
    return transaction_end(&txn, result, err);
}

int workspace_apply(const struct state *state, const struct box *box,
                    const struct apply_options *options, struct apply_outcome *outcome,
                    struct error *err)
{
    AUTO(workspace_unlock) struct workspace_lock lock = WORKSPACE_LOCK_INIT;
    AUTO(review_close) struct review review = REVIEW_INIT;
    AUTO(record_free) struct apply_record record = { 0 };
    TRY(project_check(box, err));
    TRY(journal_lock_and_recover(state, box, &lock, err));
    TRY(review_open_locked(state, box, options->with_ignored, &review, err));
    outcome->digest = review.digest;
    record.sync = review.origin.sync;
    text_copy(record.digest, sizeof record.digest, review.digest.text);
    TRY(refuse_unreviewed(&review, options, outcome, err));
    TRY(review_find_renames(&review, err));
    TRY(select_changes(&review, options, &record, outcome, err));
    review_find_hazards(&review);
    if (!options->branch || options->squash)
        record_head(&review, &record, outcome);
    return options->branch ? branch_create(&review, options, &record, outcome, err)
                           : apply_to_tree(&review, &lock, options, &record, outcome, err);
}

static int plan_undo(struct planner *planner, const struct changes *steps, struct error *err)
{
    for (EACH_CHANGE(step, steps)) {
        /* The apply did not change this folder. planner_add_folders makes it again if need be. */
        if (S_ISDIR(step->before.mode) && S_ISDIR(step->after.mode))
            continue;
        struct version found;
        int result = planner_read(planner, step->path, &found, err);
        if (result == 0 || (result == 1 && !step->after.mode))
            result = planner_add_step(planner, step, &found, &step->after, &step->before, err);
        TRY(result);
        if (result == 1)
            TRY(blocker_add(planner->conflicts, step->path, "changed since the apply", err));
    }
    TRY(planner_add_folders(planner, err));
    if (planner->conflicts->count > 0)
        return fail(err, -EEXIST, "an undo would lose your later edits; take those back first");
    return 0;
}

static void record_restored(const struct box *box, const struct changes *steps)
{
    AUTO_CHANGES struct changes restored = { 0 };
    for (EACH_CHANGE(at, steps))
        if ((at->flags & CHANGE_IGNORED) && S_ISREG(at->after.mode))
            changes_add(&restored, at->path, NULL, &at->after);
    if (restored.count > 0)
        restored_add(box->fd, &restored, NULL);
}

/* If a sync has since put the applied files in the base, the user's older files take their place
 * there. Otherwise the box's work would look applied, and the next sync would remove it. Gives 1 if
 * the base now needs the record's pack. */
static int take_out_of_base(const struct box *box, const struct apply_record *record,
                            struct error *err)
{
    AUTO(origin_free) struct origin origin = { 0 };
    AUTO(syncs_free) struct syncs syncs = { box->fd };
    AUTO_CHANGES struct changes unsynced = { 0 }, older = { 0 }, given = { 0 }, synced = { 0 };
    TRY(origin_load_complete(box, &origin, err));
    if (origin.sync <= record->sync)
        return 0;
    TRY(base_load(box->fd, &given, err) ?: syncs_sum(&syncs, record->sync, &synced, err));
    if (changes_append(&unsynced, &record->steps) < 0 || changes_overlay(&given, &synced) < 0)
        return fail_memory(err);
    TRY(syncs_drop_changed(&syncs, record->sync, origin.sync, &unsynced, err));
    for (EACH_CHANGE(at, &record->steps)) {
        struct change entry = { at->path, .after = version_has_content(&at->before)
                                                       ? at->before
                                                       : (struct version){ 0 } };
        if (changes_find(&unsynced, at->path) ||
            !(entry.after.mode || version_has_content(&at->after)))
            continue;
        /* The user's file may hold secrets, so the base gets the form that the box was given. */
        if (credential_named(at->path, false, false))
            entry = *(changes_find(&given, at->path) ?: &(struct change){ at->path });
        if (!changes_add_copy(&older, &entry))
            return fail_memory(err);
    }
    if (older.count == 0)
        return 0;
    return sync_record_add(box->fd, &older, &origin, err) ?: origin_switch(box->fd, origin.sync, err) ?: 1;
}

static int undo_in_tree(const struct state *state, const struct box *box,
                        const struct workspace_lock *lock, struct apply_record *record,
                        struct apply_outcome *outcome, struct error *err)
{
    AUTO(planner_close) struct planner planner = { .conflicts = &outcome->blockers };
    AUTO(transaction_close) struct transaction txn = { 0 };
    TRY(planner.root = open_workspace(box->workspace, O_PATH, err));
    TRY(plan_undo(&planner, &record->steps, err));
    int keeps_pack = take_out_of_base(box, record, err);
    TRY(keeps_pack);
    TRY(transaction_open(state, box, true, record, &txn, err));
    TRY(transaction_end(&txn, journal_run(&txn, lock, record_count(box->fd), &planner.steps, err),
                        err));
    if (!keeps_pack)
        drop_pack(box, lock, record->pack);
    /* A failure here is safe: the next apply then asks for a diff, or finds a conflict. */
    last_diff_add(box, &record->taken, &(struct error){ 0 });
    record_restored(box, &planner.steps);
    return 0;
}

int workspace_undo(const struct state *state, const struct box *box, struct apply_outcome *outcome,
                   struct error *err)
{
    AUTO(workspace_unlock) struct workspace_lock lock = WORKSPACE_LOCK_INIT;
    AUTO(record_free) struct apply_record record = { 0 };
    TRY(project_check(box, err));
    int finished_undo = journal_lock_and_recover(state, box, &lock, err);
    TRY(finished_undo);
    /* A user who repeats an interrupted undo does not mean to undo a second apply. */
    if (finished_undo)
        return 0;
    size_t number = record_count(box->fd);
    if (number == 0)
        return fail(err, -ENOENT, "box %s has no apply to undo", box->name);
    if (number <= box->inherited_applies)
        return fail(err, -ENOENT,
                    "box %s has no apply of its own to undo; one from before it was forked is "
                    "undone in the box that made it",
                    box->name);
    TRY(record_load(box->fd, number, &record, err));
    text_copy(outcome->digest.text, sizeof outcome->digest.text, record.digest);
    outcome->files = record.taken.count;
    if (!record.branch[0])
        return undo_in_tree(state, box, &lock, &record, outcome, err);
    TRY(branch_remove(state, box, number, &record, err));
    outcome->previous = object_id_in(record.previous);
    text_copy(outcome->pushed, sizeof outcome->pushed, record.pushed);
    outcome->branch = take_ptr(&record.branch);
    return 0;
}
