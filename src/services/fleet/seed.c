#include "services/fleet/seed.h"

#include "host/launch/hidden_notice.h"
#include "host/snapshot/objects.h"
#include "host/snapshot/snapshot.h"
#include "lib/base/folder.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#define COPY_TREE "copy.tree"
#define LENT_TREE "lent.tree"
#define UNPACKED "unpacked"

const char *const seed_files[] = { PLAN_FILE, ORIGIN_FILE, COPY_TREE, LENT_TREE, NULL };

static const struct {
    const char *folder;
    const char *file;
} trees[] = { { COPY_FOLDER, COPY_TREE }, { LENT_FOLDER, LENT_TREE } };

/* A layer is a view of the user's own folder, which no node has. */
static int drop_layers(const struct box *box, struct error *err)
{
    AUTO(origin_free) struct origin origin = { 0 };
    TRY(origin_load(box->fd, &origin, err));
    for (size_t i = 0; i < origin.layers.count; i++)
        say("the tasks find %s empty: large ignored folders are not sent", origin.layers.items[i]);
    strlist_free(&origin.layers);
    return origin_save(box->fd, &origin, err);
}

static int fill(const struct state *state, int root, const struct policy *policy,
                const struct box *box, struct error *err)
{
    AUTO_CLOSE int readable = open_beneath(root, ".", O_RDONLY | O_DIRECTORY);
    if (readable < 0)
        return fail(err, readable, "cannot read the workspace %s: %m", box->workspace);
    AUTO_STRLIST struct strlist hidden = { 0 };
    TRY(snapshot_take(state, box, readable, -1, policy, true, &hidden, err));
    say_hidden(&hidden, &(struct strlist){ 0 });
    TRY(drop_layers(box, err));
    for (size_t i = 0; i < COUNT(trees); i++) {
        AUTO_CLOSE int folder = make_folders_beneath(box->fd, trees[i].folder, 0755);
        TRY(tree_pack(folder, -1, box->uid, box->fd, trees[i].file, err));
    }
    return 0;
}

int seed_take(const struct state *state, int root, const struct policy *policy, struct box *box,
              int dir, struct error *err)
{
    box->has_snapshot = box->is_half_made = true;
    TRY(box_create(state, box, err));
    AUTO_FREE char *path = text_format(BOXES_FOLDER "/%s", box->id);
    int result = path ? fill(state, root, policy, box, err) : fail_memory(err);
    if (result == 0 && renameat(state->fd, path, dir, SEED_FOLDER) < 0)
        result = fail(err, -errno, "cannot keep the snapshot: %m");
    if (result < 0)
        box_destroy(state, box, &(struct error){ 0 });
    else
        tree_remove(box->fd, COPY_FOLDER);
    return result;
}

int seed_unpack(int seed, struct error *err)
{
    AUTO_CLOSE int lock = file_lock(seed, "lock");
    if (lock < 0)
        return fail(err, lock, "cannot lock the snapshot: %m");
    if (faccessat(seed, UNPACKED, F_OK, 0) == 0)
        return 0;
    const struct box owner = { .name = SEED_FOLDER, .uid = box_choose_uid(), .fd = seed };
    for (size_t i = 0; i < COUNT(trees); i++) {
        AUTO_CLOSE int folder = box_own_folder(&owner, trees[i].folder, err);
        TRY(folder);
        TRY(tree_unpack(folder, owner.uid, seed, trees[i].file, err));
    }
    int result = file_replace(seed, UNPACKED, "", 0, SURVIVES_KILL);
    return result < 0 ? fail(err, result, "cannot unpack the snapshot: %m") : 0;
}

int seed_populate(int seed, const struct box *box, struct error *err)
{
    AUTO(origin_free) struct origin origin = { 0 };
    TRY(origin_load(seed, &origin, err));
    for (uint32_t i = 0; i < origin.lent_count; i++) {
        AUTO_FREE char *name = text_format(LENT_FOLDER "/%u", i);
        int result = name ? objects_share(seed, box->fd, name) : -ENOMEM;
        if (result < 0)
            return fail(err, result, "cannot give box %s git's objects: %m", box->name);
    }
    AUTO_CLOSE int copy = box_own_folder(box, COPY_FOLDER, err);
    TRY(copy);
    return tree_unpack(copy, box->uid, seed, COPY_TREE, err);
}

static int link_packs(int seed, const struct box *box)
{
    AUTO_CLOSE int from = open_beneath(seed, CONTENTS_FOLDER, O_RDONLY | O_DIRECTORY);
    AUTO_CLOSE int to = make_folders_beneath(box->fd, CONTENTS_FOLDER, 0700);
    AUTO_STRLIST struct strlist packs = { 0 };
    TRY(to);
    TRY(from < 0 ? from : folder_list(from, &packs));
    for (size_t i = 0; i < packs.count; i++)
        if (linkat(from, packs.items[i], to, packs.items[i], 0) < 0)
            return last_errno();
    return 0;
}

/* The base gets the inodes and times of this box's files, so that a diff need not read them all. */
int seed_share_base(int seed, const struct box *box, struct error *err)
{
    int result = link_packs(seed, box);
    if (result < 0)
        return fail(err, result, "cannot share the snapshot with box %s: %m", box->name);
    AUTO_CHANGES struct changes base = { 0 };
    TRY(base_load(seed, &base, err));
    AUTO_CLOSE int copy = open_beneath(box->fd, COPY_FOLDER, O_PATH | O_DIRECTORY);
    for (size_t i = 0; i < base.count; i++) {
        struct version *kept = &base.items[i].after;
        struct stat status;
        if (!version_has_content(kept) ||
            fstatat(copy, base.items[i].path, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        const struct version unpacked = version_of(&status);
        kept->inode = unpacked.inode;
        kept->mtime = unpacked.mtime;
        kept->ctime = unpacked.ctime;
    }
    return base_save(box->fd, &base, err);
}

int seed_complete(int seed, const struct box *box, struct error *err)
{
    AUTO(origin_free) struct origin origin = { 0 };
    TRY(origin_load(seed, &origin, err));
    return origin_save(box->fd, &origin, err);
}
