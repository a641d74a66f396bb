#include "host/sync/sync.h"

#include "host/apply/journal.h"
#include "host/apply/steps.h"
#include "host/checkpoint/pending.h"
#include "host/snapshot/project.h"
#include "host/snapshot/snapshot.h"
#include "host/state/syncs.h"

/* A running box may write a file between the plan and the edits. */
#define ATTEMPTS 3

/* May be called twice. */
static void sync_close(struct sync *sync)
{
    task_join(&sync->loading);
    draft_close(&sync->draft);
    changes_free(&sync->first);
    changes_free(&sync->synced);
    changes_free(&sync->own);
    changes_free(&sync->user);
    origin_free(&sync->fresh);
    changes_free(&sync->record);
    changes_free(&sync->steps);
    changes_free(&sync->unsettled);
    strmap_free(&sync->moved);
    strmap_free(&sync->moved_by_box);
    changes_free(&sync->committed);
    strmap_free(&sync->git_settings);
    close_fd(&sync->list);
}

const struct version *sync_in_box(const struct sync *sync, const char *path)
{
    static const struct version nothing;
    const struct change *found = changes_find(&sync->own, path)
                                     ?: changes_find(&sync->draft.all.items[0].changes, path)
                                     ?: changes_find(&sync->first, path);
    return found && version_has_content(&found->after) ? &found->after : &nothing;
}

static int read_box(void *draft, struct error *err)
{
    return draft_scan(draft, err) ?: draft_keep(draft, err);
}

static int load_first(void *context, struct error *err)
{
    struct sync *sync = context;
    return base_load(sync->box->fd, &sync->first, err);
}

static int read_user(struct sync *sync, const struct policy *policy, struct contents *contents,
                     struct error *err)
{
    const struct review *review = sync->review;
    const struct box *box = review->box;
    AUTO(syncs_free) struct syncs syncs = { box->fd };
    AUTO_CLOSE int root = open_workspace(box->workspace, O_RDONLY, err);
    AUTO_CLOSE int copy = open_beneath(box->fd, COPY_FOLDER, O_PATH | O_DIRECTORY);
    TRY(root);
    TRY(task_finish(&sync->loading, err));
    TRY(syncs_sum(&syncs, review->origin.sync, &sync->synced, err));
    const struct later_snapshot later = {
        .folder = review->scratch.path,
        .dir = review->scratch.dir,
        .first = &sync->first,
        .synced = &sync->synced,
        .origin = &review->origin,
        .box_copy = copy,
        .contents = contents,
    };
    return snapshot_again(review->state, box, root, policy, &later, &sync->user, &sync->fresh, err);
}

static int list_own(struct sync *sync, struct error *err)
{
    const struct checkpoints *all = &sync->draft.all;
    changes_free(&sync->own);
    return checkpoints_compare(all, 0, all->count - 1, &sync->own) < 0 ? fail_memory(err) : 0;
}

/* The box may have its own version of a file that it ignores and the user no longer does. A second
 * checkpoint holds those, so that they can be merged. */
static int hold_unignored(struct sync *sync, struct error *err)
{
    struct review *review = sync->review;
    AUTO_CLOSE int copy = open_beneath(review->box->fd, COPY_FOLDER, O_PATH | O_DIRECTORY);
    change_scan_free(&review->scan);
    for (EACH_CHANGE(at, &sync->user)) {
        const struct change *first = changes_find(&sync->first, at->path);
        if (!version_has_content(&at->after) || (at->flags & CHANGE_IGNORED) ||
            changes_find(&sync->own, at->path) || (first && !(first->flags & CHANGE_IGNORED)))
            continue;
        AUTO_CLOSE int found = open_beneath(copy, at->path, O_PATH | O_NOFOLLOW);
        if ((first || found >= 0) && !changes_add(&review->scan.index, at->path, NULL, &at->after))
            return fail_memory(err);
    }
    if (review->scan.index.count == 0)
        return 0;
    close_fd(&review->contents.new_fd);
    review->contents.new_size = 0;
    if (contents_begin(&review->contents, review->scratch.dir) < 0)
        return fail(err, -errno, "cannot write in %s: %m", review->scratch.path);
    TRY(draft_scan(&sync->draft, err) ?: draft_keep(&sync->draft, err));
    return list_own(sync, err);
}

/* Both sides are read at once. Afterwards the review's new pack is the one with the user's files.
 */
static int read_both(struct sync *sync, const struct policy *policy, struct error *err)
{
    AUTO(contents_close) struct contents users = CONTENTS_INIT;
    struct task reading = { read_box, &sync->draft };
    task_start(&reading);
    int result = read_user(sync, policy, &users, err);
    TRY(task_finish(&reading, err));
    TRY(result);
    TRY(list_own(sync, err) ?: hold_unignored(sync, err));
    contents_close(&sync->review->contents);
    contents_open(&sync->review->contents, sync->review->box->fd);
    contents_take_pack(&sync->review->contents, &users);
    return 0;
}

/* The box keeps the layers that it started with, and every commit that it was ever given. */
static int complete_origin(struct origin *fresh, const struct origin *old)
{
    AUTO_STRLIST struct strlist known = { 0 };
    strlist_free(&fresh->layers);
    strlist_add_all(&fresh->layers, old->layers.items);
    strlist_add_all(&known, fresh->tips.items);
    strlist_sort(&known);
    for (size_t i = 0; i < old->tips.count; i++)
        if (!strlist_has_sorted(&known, old->tips.items[i]))
            strlist_add(&fresh->tips, old->tips.items[i]);
    fresh->sync = old->sync;
    return known.failed ?: fresh->layers.failed ?: fresh->tips.failed;
}

/* USERS_END is where the user's files end in the new pack. What follows was only for the edits. */
static int store(struct sync *sync, uint64_t users_end, struct error *err)
{
    const struct review *review = sync->review;
    const struct box *box = review->box;
    AUTO_CLOSE int packs = make_folders_beneath(box->fd, CONTENTS_FOLDER, 0700);
    if (complete_origin(&sync->fresh, &review->origin) < 0)
        return fail_memory(err);
    if (ftruncate(review->contents.new_fd, (off_t)users_end) < 0)
        return fail(err, -errno, "cannot write in %s: %m", review->scratch.path);
    TRY(review_keep_pack(review, packs, err));
    TRY(sync_record_add(box->fd, &sync->record, &sync->fresh, err));
    return pending_commit(box, sync->list, sync->fresh.sync, err);
}

/* Gives 1 if it has committed edits, and 0 if the box is up to date. */
static int plan(const struct state *state, const struct policy *policy, struct sync *sync,
                struct error *err)
{
    const struct box *box = sync->box;
    AUTO_CLOSE int pause = -1;
    AUTO(workspace_unlock) struct workspace_lock lock = WORKSPACE_LOCK_INIT;
    const struct checkpoint_request request = { CHECKPOINT_AUTOMATIC, "before a sync",
                                                policy->limits.disk };
    sync->loading = (struct task){ load_first, sync };
    /* The base of a complete box never changes, so it need not wait for the pause or the lock. */
    if (origin_is_complete(box))
        task_start(&sync->loading);
    TRY(box_pause_locked(box, &pause, err));
    TRY(journal_lock_and_recover(state, box, &lock, err));
    TRY(draft_begin(state, box, &request, &sync->draft, err));
    sync->sends_packs = box_runs_in_guest(box);
    TRY(read_both(sync, policy, err));
    sync->outcome->checkpoint = (int)sync->draft.all.items[sync->draft.all.count - 1].number;
    uint64_t users_end = sync->review->contents.new_size;
    TRY(sync_plan_files(sync, err));
    TRY(sync->list = pending_open(box, err));
    TRY(sync_plan_git(sync, err));
    TRY(sync_absorb_committed(sync, err));
    if (sync->record.count == 0 && !sync->outcome->has_moved)
        return 0;
    for (EACH_CHANGE(step, &sync->steps))
        TRY(pending_put(sync->list, &sync->review->contents, step, true, err));
    return sync_lend_packs(sync, err) ?: store(sync, users_end, err) ?: 1;
}

static int clean_up(void *sync, struct error *err)
{
    sync_close(sync);
    return 0;
}

/* Removing the scratch folder mostly waits for the disk, so the edits are made meanwhile. */
static int perform(struct box *box, struct sync *sync, struct error *err)
{
    AUTO(task_join) struct task cleaning = { clean_up, sync };
    task_start(&cleaning);
    return pending_perform(box, err);
}

int box_sync(const struct state *state, struct box *box, const struct policy *policy,
             bool with_markers, struct sync_outcome *outcome, struct error *err)
{
    if (!box->has_snapshot)
        return fail(err, -EINVAL, "box %s began empty, so it has no project to follow", box->name);
    TRY(project_check(box, err));
    TRY(pending_settle(box, err));
    AUTO_CLOSE int lock = edit_lock(box, true, err);
    TRY(lock);
    for (int attempt = 1;; attempt++) {
        if (box->lock < 0 && box_claim(box, err) < 0 && err->code != -EBUSY)
            return error_code(err->code);
        strlist_free(&outcome->conflicts);
        *outcome = (struct sync_outcome){ 0 };
        AUTO(sync_close)
        struct sync sync = { DRAFT_INIT,   &sync.draft.review, box,
                             with_markers, .outcome = outcome, .list = -1 };
        int result = plan(state, policy, &sync, err);
        if (result <= 0) {
            unlinkat(box->fd, EDITS_FILE, 0);
            return result;
        }
        result = perform(box, &sync, err);
        if (result != -EEXIST || box->lock >= 0 || attempt == ATTEMPTS)
            return result;
    }
}
