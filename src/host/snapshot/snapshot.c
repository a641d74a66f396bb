#include "host/snapshot/snapshot.h"

#include "host/snapshot/project.h"
#include "lib/base/folder.h"
#include "lib/base/say.h"

/* Each box that finds something new adds a pack; past this many, a new box shares none. */
#define SHARED_PACKS_MAX 64

/* Loads the earlier box's base, and hard-links the packs of contents that it refers to. */
static void share_earlier_packs(struct snapshot *snapshot)
{
    AUTO(contents_close) struct contents theirs = CONTENTS_INIT;
    contents_open(&theirs, snapshot->earlier);
    bool usable =
        theirs.dir >= 0 && base_load(snapshot->earlier, &snapshot->earlier_base, NULL) == 0;
    /* A box that is being removed may have lost packs already. */
    uint64_t linked[SHARED_PACKS_MAX + 1] = { 0 };
    for (size_t i = 0, count = 1; usable && i < snapshot->earlier_base.count; i++) {
        uint64_t pack = snapshot->earlier_base.items[i].after.pack;
        size_t at = 0;
        while (at < count && linked[at] != pack)
            at++;
        if (at < count)
            continue;
        const struct pack_name name = pack_name(pack);
        usable = count < COUNT(linked) &&
                 linkat(theirs.dir, name.text, snapshot->contents.dir, name.text, 0) == 0;
        if (usable)
            linked[count++] = pack;
    }
    if (!usable)
        changes_free(&snapshot->earlier_base);
}

static bool uses_pack(const struct changes *base, uint64_t pack)
{
    for (size_t i = 0; i < base->count; i++)
        if (base->items[i].after.pack == pack)
            return true;
    return false;
}

static void unlink_unused_packs(const struct snapshot *snapshot)
{
    AUTO_STRLIST struct strlist packs = { 0 };
    folder_list(snapshot->contents.dir, &packs);
    for (size_t i = 0; i < packs.count; i++)
        if (!uses_pack(&snapshot->base, strtoull(packs.items[i], NULL, 16)))
            unlinkat(snapshot->contents.dir, packs.items[i], 0);
}

static void snapshot_free(struct snapshot *snapshot)
{
    close_fd(&snapshot->copy);
    changes_free(&snapshot->earlier_base);
    changes_free(&snapshot->base);
    hiding_free(&snapshot->hiding);
    strlist_free(&snapshot->hidden_links);
    patterns_free(&snapshot->not_layered);
    contents_close(&snapshot->contents);
    origin_free(&snapshot->origin);
    free(snapshot->first_unreadable);
    while (snapshot->work_trees) {
        AUTO_FREE struct work_tree *tree = snapshot->work_trees;
        snapshot->work_trees = tree->next;
        repository_free(&tree->repository);
        box_git_free(&tree->box_git);
        buf_free(&tree->hidden);
        strlist_free(&tree->suspects);
        changes_free(&tree->replaced);
    }
    while (snapshot->scopes) {
        AUTO_FREE struct kept_scope *kept = snapshot->scopes;
        snapshot->scopes = kept->next;
        patterns_free(&kept->scope.patterns);
    }
}

static int prepare(struct snapshot *snapshot, const struct policy *policy, bool with_layers,
                   struct error *err)
{
    if (hiding_init(&snapshot->hiding, &policy->hide, &policy->show, true) < 0)
        return fail_memory(err);
    for (size_t i = 0; i < policy->copy.count; i++)
        if (patterns_parse(&snapshot->not_layered, policy->copy.items[i]) < 0)
            return fail_memory(err);
    snapshot->copy = box_own_folder(snapshot->box, COPY_FOLDER, err);
    TRY(snapshot->copy);
    int packs =
        make_folders_beneath(snapshot->box->fd, snapshot->later ? "." : CONTENTS_FOLDER, 0700);
    snapshot->contents.dir = packs;
    int result = packs < 0 ? packs : contents_begin(&snapshot->contents, packs);
    if (result < 0)
        return fail(err, result, "cannot keep the base of box %s: %m", snapshot->box->name);
    if (snapshot->earlier >= 0)
        share_earlier_packs(snapshot);
    return snapshot_queue_walk(snapshot, with_layers) < 0 ? fail_memory(err) : 0;
}

static struct snapshot snapshot_of(const struct state *state, const struct box *box, int root,
                                   struct strlist *hidden)
{
    return (struct snapshot){
        .state = state,
        .box = box,
        .root = root,
        .copy = -1,
        .earlier = -1,
        .contents = CONTENTS_INIT,
        .pool = POOL_INIT,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .hidden = hidden,
    };
}

static int run_steps(struct snapshot *snapshot, const struct policy *policy, bool with_layers,
                     struct error *err)
{
    TRY(prepare(snapshot, policy, with_layers, err));
    mode_t mask = umask(0);
    int result = pool_run(&snapshot->pool, err) ?: snapshot_finish_secrets(snapshot, err);
    umask(mask);
    TRY(result);
    changes_sort(&snapshot->base);
    TRY(snapshot_finish_work_trees(snapshot, err));
    project_identify(snapshot->root, &snapshot->origin);
    if (snapshot->unreadable > 0)
        say("the box goes without what you cannot read: %s (%zu in all)",
            snapshot->first_unreadable ?: "", snapshot->unreadable);
    return 0;
}

int snapshot_take(const struct state *state, const struct box *box, int root, int earlier,
                  const struct policy *policy, bool with_layers, struct strlist *hidden,
                  struct error *err)
{
    AUTO(snapshot_free) struct snapshot snapshot = snapshot_of(state, box, root, hidden);
    snapshot.earlier = earlier;
    TRY(run_steps(&snapshot, policy, with_layers, err));
    if (earlier >= 0)
        unlink_unused_packs(&snapshot);
    TRY(snapshot_keep_git(&snapshot, err));
    TRY(base_save(box->fd, &snapshot.base, err));
    return origin_save(box->fd, &snapshot.origin, err);
}

int snapshot_again(const struct state *state, const struct box *box, int root,
                   const struct policy *policy, const struct later_snapshot *later,
                   struct changes *base, struct origin *origin, struct error *err)
{
    AUTO_STRLIST struct strlist hidden = { 0 };
    struct box elsewhere = *box;
    elsewhere.fd = later->dir;
    AUTO(snapshot_free) struct snapshot snapshot = snapshot_of(state, &elsewhere, root, &hidden);
    snapshot.later = later;
    TRY(run_steps(&snapshot, policy, later->origin->layers.count > 0, err));
    SWAP(*base, snapshot.base);
    SWAP(*origin, snapshot.origin);
    contents_take_pack(later->contents, &snapshot.contents);
    return 0;
}
