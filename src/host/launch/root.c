#include "host/launch/root.h"

#include "host/image/image.h"
#include "host/snapshot/workspace.h"
#include "host/tiers/system.h"
#include "lib/base/path.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/link/control.h"

#include <sys/param.h>

static int describe_init(struct root_plan *plan, struct error *err)
{
    AUTO_FREE char *init_path = installed_path("cordon-init", err);
    AUTO_CLOSE int init = init_path ? open(init_path, O_PATH | O_CLOEXEC) : -1;
    if (init < 0)
        return fail(err, -errno, "cannot open cordon-init beside cordon: %m; reinstall Cordon");
    TRY(root_plan_make(plan, ENTRY_LINK, BOX_PROGRAMS "/sudo", BOX_INIT_PATH, err));
    return root_plan_mount(plan, ENTRY_SYSTEM, BOX_INIT_PATH, init, err);
}

static int add_own_folder(const struct box *box, const char *name, const char *target,
                          struct root_plan *plan, struct error *err)
{
    AUTO_CLOSE int folder = box_own_folder(box, name, err);
    TRY(folder);
    return root_plan_mount(plan, ENTRY_WRITABLE, target, folder, err);
}

/* /tmp and /var/tmp are in memory, which is faster, unless a disk limit has to count them. The
 * folders in memory can together take half of the host's. /dev/shm is always in memory: programs
 * unlink files there while they use them, and such files could not be counted on a disk. */
static int describe_scratch(const struct box *box, const struct policy *policy,
                            struct root_plan *plan, struct error *err)
{
    static const struct {
        const char *target;
        const char *name; /* in the box's folder */
        unsigned eighths; /* of the host's memory */
    } temporary[] = { { "/tmp", TMP_FOLDER, 2 }, { "/var/tmp", VAR_TMP_FOLDER, 1 } };
    uint64_t limit = policy->limits.disk, eighth = physical_memory() / 8;
    for (size_t i = 0; i < COUNT(temporary); i++) {
        int result = tree_remove(box->fd, temporary[i].name);
        if (result < 0)
            return fail(err, result, "cannot empty the box's %s: %m", temporary[i].target);
        if (limit == UNLIMITED)
            TRY(root_plan_scratch(plan, temporary[i].target, temporary[i].eighths * eighth, err));
        else
            TRY(add_own_folder(box, temporary[i].name, temporary[i].target, plan, err));
    }
    uint64_t shared = limit == UNLIMITED ? eighth : MIN(limit, 4 * eighth);
    TRY(root_plan_scratch(plan, BOX_SHARED_MEMORY, shared, err));
    return root_plan_make(plan, ENTRY_SCRATCH, BOX_RUNTIME, NULL, err);
}

/* $HOME may lead through a link. Scripts and variables use that path, so the box needs it too. */
static int link_home(const struct state *state, const struct box *box, struct root_plan *plan,
                     struct error *err)
{
    const char *named = getenv("HOME");
    bool is_plain = named && named[0] == '/' && !text_ends_with(named, "/") &&
                    !strstr(named, "//") && !strstr(named, "/.");
    if (!is_plain || path_within(state->home, named) || path_within(box_inner_path(box), named))
        return 0;
    return root_plan_make(plan, ENTRY_LINK, named, state->home, err);
}

/* The state folder may have been put under /usr, which every box sees. */
static int hide_if_in_system(const struct state *state, const char *path, struct root_plan *plan,
                             struct error *err)
{
    for (size_t i = 0; i < plan->count; i++) {
        const struct root_entry *entry = &plan->entries[i];
        bool under_own_home =
            path_within(path, state->home) && path_within(state->home, entry->target);
        if (entry->kind == ENTRY_SYSTEM && path_within(path, entry->target) && !under_own_home)
            return root_plan_make(plan, ENTRY_MASK, path, NULL, err);
    }
    return 0;
}

int root_describe(const struct state *state, const struct box *box, const struct policy *policy,
                  const struct lent_programs *programs, struct root_plan *plan, struct error *err)
{
    if (text_equal(state->home, "/"))
        return fail(err, -EINVAL, "a box cannot have / as its home folder; set HOME to another");
    if (root_is_plain(box, policy))
        TRY(system_add_host(plan, err));
    TRY(describe_init(plan, err));
    TRY(root_describe_etc(state, box, policy, plan, err));
    TRY(hide_if_in_system(state, state->path, plan, err));
    TRY(hide_if_in_system(state, state->config, plan, err));
    TRY(describe_scratch(box, policy, plan, err));
    TRY(add_own_folder(box, HOME_FOLDER, state->home, plan, err));
    TRY(link_home(state, box, plan, err));
    TRY(root_describe_browser_trust(box, plan, err));
    TRY(root_describe_read_paths(state, box, policy, programs, plan, err));
    TRY(workspace_plan(state, box, policy, plan, err));
    if (policy->system.sudo)
        return root_describe_sudo(state, box, policy, plan, err);
    if (box->setup[0])
        return root_describe_setup(state, box, plan, err);
    return box->image[0] ? image_describe(state, box, plan, err) : 0;
}
