/* The root plan of a box with sudo. Its system is lent aside, and init mounts it writable. What is
 * read-only or hidden stays so by the host's mounts, which the box's root cannot reach. */
#include "host/launch/host_files.h"
#include "host/launch/root.h"
#include "host/tiers/system.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/link/system.h"

#include <limits.h>
#include <sys/param.h>
#include <sys/stat.h>

/* Init's overlays take these names as options. */
static bool is_plain_name(const char *name)
{
    return !strpbrk(name, ",:\\\"");
}

static int add_top(int folder, const char *name, enum entry_kind kind, struct root_plan *plan,
                   struct error *err)
{
    static const char *const replaced[] = { "dev", "proc", "run", "sys", "tmp" };
    for (size_t i = 0; i < COUNT(replaced); i++)
        if (text_equal(name, replaced[i]))
            return 0;
    char path[PATH_MAX], target[PATH_MAX] = { 0 };
    snprintf(path, sizeof path, SYSTEM_BASE "/%s", name);
    if (readlinkat(folder, name, target, sizeof target - 1) > 0)
        return root_plan_make(plan, ENTRY_LINK, path, target, err);
    AUTO_CLOSE int top = open_beneath(folder, name, O_PATH);
    struct stat status;
    if (top < 0 || fstat(top, &status) < 0)
        return fail(err, -errno, "cannot open /%s of the box's system: %m", name);
    if (!is_plain_name(name))
        return fail(err, -EINVAL, "a box with sudo cannot have a top folder named /%s", name);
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
static int add_host(const struct state *state, const struct box *box, struct root_plan *plan,
                    struct error *err)
{
    AUTO(root_plan_free) struct root_plan system = { 0 };
    TRY(system_add_host(&system, err));
    TRY(system_mask_private(state, box, &system, err));
    for (size_t i = 0; i < system.count; i++) {
        struct root_entry entry = system.entries[i];
        AUTO_FREE char *target = entry.target = text_format(SYSTEM_BASE "%s", entry.target);
        TRY(target ? root_plan_add(plan, &entry, err) : fail_memory(err));
    }
    AUTO_CLOSE int files = host_files_open(state, err);
    TRY(files);
    TRY(add_top(files, "etc", ENTRY_LENT, plan, err));
    return add_top(files, "var", ENTRY_LENT, plan, err);
}

/* Generated files in /etc are a layer of its overlay. What lies in another mount comes with it. */
static bool is_carried(const struct root_plan *plan, const struct root_entry *entry)
{
    if (entry->source < 0 && path_within(entry->target, "/etc"))
        return false;
    for (const struct root_entry *other = plan->entries; other < entry; other++)
        if (path_within(entry->target, other->target))
            return false;
    return true;
}

static int add_plan(const struct policy *policy, struct root_plan *plan, struct error *err)
{
    AUTO_BUF struct buf text = { 0 };
    root_plan_sort(plan);
    buf_printf(&text, "%ju" SYSTEM_PLAN_END, (uintmax_t)policy->limits.pids);
    for (size_t i = 0; i < plan->count; i++)
        if (is_carried(plan, &plan->entries[i]))
            buf_printf(&text, "%s" SYSTEM_PLAN_END, plan->entries[i].target);
    return text.failed ? fail_memory(err)
                       : root_plan_make(plan, ENTRY_FILE, SYSTEM_PLAN, text.data, err);
}

int root_describe_sudo(const struct state *state, const struct box *box,
                       const struct policy *policy, struct root_plan *plan, struct error *err)
{
    if (policy->system.containers)
        TRY(root_plan_make(plan, ENTRY_LINK, SYSTEM_DOCKER, BOX_INIT_PATH, err));
    TRY(add_plan(policy, plan, err));
    TRY(root_plan_scratch(plan, SYSTEM_CHANGES, MIN(policy->limits.disk, physical_memory() / 2),
                          err));
    AUTO_CLOSE int archives = box_own_folder(box, SYSTEM_FOLDER, err);
    TRY(archives);
    TRY(root_plan_mount(plan, ENTRY_WRITABLE, SYSTEM_ARCHIVES, archives, err));
    if (!box->image[0])
        return add_host(state, box, plan, err);
    AUTO_CLOSE int root = system_open_image(state, box, IMAGE_ROOT, err);
    TRY(root);
    TRY(add_tops(root, ENTRY_IMAGE, plan, err));
    bool has_etc = faccessat(root, "etc", F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    return has_etc ? 0 : root_plan_make(plan, ENTRY_FILE, SYSTEM_BASE "/etc/hostname", "", err);
}
