#include "host/snapshot/workspace.h"

#include "host/apply/unapplied.h"
#include "host/snapshot/layers.h"
#include "host/snapshot/object_cache.h"
#include "host/snapshot/snapshot.h"
#include "host/snapshot/untouched.h"
#include "host/state/trash.h"
#include "host/state/workspace_lock.h"
#include "lib/base/folder.h"
#include "lib/base/text.h"
#include "lib/base/work_tree.h"

int workspace_create(const struct state *state, const struct box *box, int root,
                     const struct policy *policy, bool with_layers, struct strlist *hidden,
                     struct error *err)
{
    if (!box->has_snapshot) {
        AUTO_CLOSE int copy = box_own_folder(box, COPY_FOLDER, err);
        return copy < 0 ? copy : 0;
    }
    AUTO_CLOSE int readable = open_beneath(root, ".", O_RDONLY | O_DIRECTORY);
    if (readable < 0)
        return fail(err, readable, "cannot read the workspace %s: %m", box->workspace);
    AUTO(workspace_unlock) struct workspace_lock lock = WORKSPACE_LOCK_INIT;
    TRY(workspace_lock(state, box, &lock, err));
    AUTO_CLOSE int earlier = workspace_last_box(state, &lock);
    TRY(snapshot_take(state, box, readable, earlier, policy, with_layers, hidden, err));
    workspace_set_last_box(&lock, box);
    return 0;
}

int workspace_plan(const struct state *state, const struct box *box, const struct policy *policy,
                   struct root_plan *plan, struct error *err)
{
    AUTO(origin_free) struct origin origin = { 0 };
    TRY(origin_load_whole(box, &origin, err));
    AUTO_CLOSE int copy = open_beneath(box->fd, COPY_FOLDER, O_PATH | O_DIRECTORY);
    if (copy < 0)
        return fail(err, copy, "cannot open the copy of box %s: %m", box->name);
    TRY(root_plan_mount(plan, ENTRY_WRITABLE, box_inner_path(box), copy, err));
    if (origin.lent_count > 0) {
        AUTO_CLOSE int lent = open_beneath(box->fd, LENT_FOLDER, O_PATH | O_DIRECTORY);
        if (lent < 0)
            return fail(err, lent, "cannot open git's objects for box %s: %m", box->name);
        TRY(root_plan_mount(plan, ENTRY_LENT, LENT_IN_BOX, lent, err));
    }
    AUTO(hiding_free) struct hiding hiding = { 0 };
    if (origin.layers.count > 0 && hiding_init(&hiding, &policy->hide, &policy->show, true) < 0)
        return fail_memory(err);
    return layers_plan(&(struct layer_planning){ state, box, &hiding, plan }, &origin, err);
}

static int find_work(const struct state *state, const struct box *box, struct unapplied_work *work,
                     struct error *err)
{
    AUTO(workspace_unlock) struct workspace_lock lock = WORKSPACE_LOCK_INIT;
    AUTO(change_scan_free) struct change_scan scan = { 0 };
    if (box->has_snapshot || record_count(box->fd) > 0)
        TRY(workspace_lock(state, box, &lock, err));
    TRY(change_scan_run(state, box, CHANGE_SCAN_COUNT, false, NULL, &scan, err));
    int commits = unapplied_commits(state, box, scan.git_use, err);
    TRY(commits);
    *work = (struct unapplied_work){ scan.files, scan.ignored, commits, scan.uses_inner_git };
    if (work->files > 0 || work->commits || !box->has_snapshot)
        return 0;
    work->staged = unapplied_in_index(state, box, &scan);
    unapplied_in_work_tree(state, box, work->work_tree, sizeof work->work_tree);
    return 0;
}

int workspace_count(const struct state *state, const struct box *box, struct unapplied_work *work,
                    struct error *err)
{
    *work = (struct unapplied_work){ 0 };
    /* Any apply follows a write, so a copy that is untouched has had none. */
    bool is_untouched =
        untouched_holds(box) && faccessat(box->fd, COPY_FOLDER "/.git/worktrees", F_OK, 0) < 0;
    return is_untouched ? 0 : find_work(state, box, work, err);
}

int workspace_refuse_unapplied(const struct state *state, const struct box *box, struct error *err)
{
    struct unapplied_work work;
    const char *name = box->name;
    TRY(find_work(state, box, &work, err));
    if (work.files > 0)
        return fail(err, -ENOTEMPTY,
                    "box %s has unapplied changes to %zu file%s; `cordon diff %s` shows them", name,
                    work.files, work.files == 1 ? "" : "s", name);
    if (work.commits)
        return fail(err, -ENOTEMPTY,
                    "box %s has unapplied commits, a tag or a stash; `cordon apply %s --branch "
                    "NAME` keeps what it has checked out, and `cordon run --name %s` lets you "
                    "check out the rest",
                    name, name, name);
    if (work.staged)
        return fail(err, -ENOTEMPTY,
                    "box %s has staged work that is only in git's index; commit it in `cordon run "
                    "--name %s`, then `cordon apply %s --branch NAME`",
                    name, name, name);
    AUTO_BUF struct buf shown = { 0 };
    text_escape(&shown, work.work_tree, strlen(work.work_tree), ESCAPE_LINE);
    if (work.work_tree[0])
        return fail(err, -ENOTEMPTY,
                    "box %s has uncommitted work in a second work tree, %.300s; in `cordon run "
                    "--name %s`, commit it there and merge it into the workspace, then apply",
                    name, buf_text(&shown), name);
    if (work.inner_commits)
        return fail(err, -ENOTEMPTY,
                    "box %s may have commits or a stash in a submodule, which no apply brings; "
                    "look with `cordon run --name %s`",
                    name, name);
    return 0;
}

int workspace_trash(const struct state *state, struct box *box, struct error *err)
{
    AUTO(workspace_unlock) struct workspace_lock lock = WORKSPACE_LOCK_INIT;
    TRY(workspace_lock_to_remove(state, box, &lock, err));
    return trash_put(state, box, err);
}

int workspace_discard(const struct state *state, struct box *box, struct error *err)
{
    /* The copy leaves its place first, so that no apply can take half of it for deletions. Nothing
     * that goes wrong with the turn may keep a box from being removed. */
    AUTO(workspace_unlock) struct workspace_lock lock = WORKSPACE_LOCK_INIT;
    workspace_lock_to_remove(state, box, &lock, err);
    if (renameat(box->fd, COPY_FOLDER, box->fd, DISCARDED_FOLDER) == 0)
        close_fd(&lock.fd);
    return box_destroy(state, box, err);
}

void workspace_sweep(const struct state *state)
{
    AUTO_CLOSE int boxes = open_beneath(state->fd, BOXES_FOLDER, O_PATH | O_DIRECTORY);
    AUTO_STRLIST struct strlist ids = { 0 };
    folder_list(boxes, &ids);
    for (size_t i = 0; i < ids.count; i++) {
        AUTO(box_close) struct box box = BOX_INIT;
        box.fd = box_folder_open(state, ids.items[i]);
        if (faccessat(box.fd, DISCARDED_FOLDER, F_OK, 0) == 0 && box_claim(&box, NULL) == 0)
            tree_remove(boxes, ids.items[i]);
    }
    object_caches_expire(state);
}

int workspace_locate(char **root, struct error *err)
{
    AUTO_FREE char *current = getcwd(NULL, 0);
    if (!current)
        return fail(err, -errno, "cannot find the current folder: %m; change to one that exists");
    *root = work_tree_around(current);
    return *root ? 0 : fail_memory(err);
}
