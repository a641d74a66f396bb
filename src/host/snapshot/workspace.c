#include "host/snapshot/workspace.h"

#include "host/snapshot/layers.h"
#include "host/snapshot/object_cache.h"
#include "host/snapshot/snapshot.h"
#include "host/state/workspace_lock.h"
#include "lib/base/folder.h"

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
    TRY(origin_load_complete(box, &origin, err));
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
