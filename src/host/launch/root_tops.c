/* A box's system as whole top folders, for a box with sudo or a set-up. */
#include "host/launch/host_files.h"
#include "host/launch/root.h"
#include "host/tiers/system.h"
#include "lib/base/folder.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

static int add_top(int folder, const char *name, enum entry_kind kind, struct root_plan *plan,
                   struct error *err)
{
    if (system_top_is_replaced(name))
        return 0;
    char path[PATH_MAX], target[PATH_MAX] = { 0 };
    snprintf(path, sizeof path, "/%s", name);
    if (readlinkat(folder, name, target, sizeof target - 1) > 0)
        return root_plan_make(plan, ENTRY_LINK, path, target, err);
    AUTO_CLOSE int top = open_beneath(folder, name, O_PATH);
    struct stat status;
    if (top < 0 || fstat(top, &status) < 0)
        return fail(err, -errno, "cannot open /%s of the box's system: %m", name);
    bool is_lent = S_ISDIR(status.st_mode) || S_ISREG(status.st_mode);
    return is_lent ? root_plan_mount(plan, kind, path, top, err) : 0;
}

static int add_tops(int folder, enum entry_kind kind, struct root_plan *plan, struct error *err)
{
    AUTO_STRLIST struct strlist names = { 0 };
    int result = folder_list(folder, &names);
    if (result < 0)
        return fail(err, result, "cannot list the box's system: %m");
    for (size_t i = 0; i < names.count; i++)
        TRY(add_top(folder, names.items[i], kind, plan, err));
    return 0;
}

/* Root can unmount the workspace and HOME, so the user's own must not lie beneath them. */
static int add_host(const struct state *state, const struct box *box, struct root_plan *tops,
                    struct error *err)
{
    TRY(system_add_host(tops, err));
    TRY(system_mask_private(state, box, tops, err));
    AUTO_CLOSE int files = host_files_open(state, err);
    TRY(files);
    TRY(add_top(files, "etc", ENTRY_LENT, tops, err));
    return add_top(files, "var", ENTRY_LENT, tops, err);
}

static int add_image(const struct state *state, const struct box *box, struct root_plan *tops,
                     struct error *err)
{
    AUTO_CLOSE int root = system_open_image(state, box, IMAGE_ROOT, err);
    TRY(root);
    return add_tops(root, ENTRY_IMAGE, tops, err);
}

int root_describe_tops(const struct state *state, const struct box *box, struct root_plan *tops,
                       struct error *err)
{
    TRY((box->image[0] ? add_image : add_host)(state, box, tops, err));
    return box->setup[0] ? system_lay_setup(state, box, tops, err) : 0;
}
