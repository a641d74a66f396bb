/* The root of a box that has a set-up. */
#include "host/launch/root.h"
#include "host/tiers/system.h"
#include "lib/base/copy.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/link/system.h"

#define SYSTEM_DRAFT SCRATCH_PREFIX "system"

/* OWN_COUNT entries of PLAN are Cordon's own. One at TOP's very path replaces it. */
static int add_top(struct root_entry top, size_t own_count, struct root_plan *plan,
                   struct error *err)
{
    for (size_t i = 0; i < own_count; i++) {
        const char *rest = path_within(plan->entries[i].target, top.target);
        if (rest && (!rest[0] || (top.layer < 0 && top.kind != ENTRY_MASK)))
            return 0;
        /* The vm tier's system disk is shared, so it has no place for this box's own entries. */
        if (rest && top.kind == ENTRY_IMAGE)
            top.kind = ENTRY_LENT;
    }
    return root_plan_add(plan, &top, err);
}

int root_describe_setup(const struct state *state, const struct box *box, struct root_plan *plan,
                        struct error *err)
{
    AUTO(root_plan_free) struct root_plan tops = { 0 };
    TRY(root_describe_tops(state, box, &tops, err));
    for (size_t i = 0, own_count = plan->count; i < tops.count; i++)
        TRY(add_top(tops.entries[i], own_count, plan, err));
    return 0;
}

static int copy_owned(int setup, const struct box *box, int draft, struct error *err)
{
    AUTO_CLOSE int root =
        box_own_folder(&(struct box){ .fd = draft, .uid = box->uid }, path_name(SAVED_ROOT), err);
    TRY(root);
    AUTO_CLOSE int copy = copy_file(setup, SETUP_OWNED, root, SAVED_FIRST, 0600);
    if (copy < 0 || chown_if_root(copy, "", box->uid) < 0 ||
        renameat(box->fd, SYSTEM_DRAFT, box->fd, SYSTEM_FOLDER) < 0)
        return fail(err, -errno, "cannot give the set-up's files to box %s: %m", box->name);
    return 0;
}

int root_seed_system(const struct state *state, const struct box *box, struct error *err)
{
    if (!box->setup[0] || faccessat(box->fd, SYSTEM_FOLDER, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    AUTO_CLOSE int setup = system_open_setup(state, box, ".", err);
    TRY(setup);
    tree_remove(box->fd, SYSTEM_DRAFT);
    AUTO_CLOSE int draft = box_own_folder(box, SYSTEM_DRAFT, err);
    TRY(draft);
    return copy_owned(setup, box, draft, err);
}
