/* The root plan of a box with sudo. Its system is lent aside, and init mounts it writable. What is
 * read-only or hidden stays so by the host's mounts, which the box's root cannot reach. */
#include "host/launch/root.h"
#include "host/snapshot/hiding.h"
#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/link/system.h"

#include <sys/param.h>
#include <sys/stat.h>

/* Init's overlays take these names as options. */
static bool is_plain_name(const char *name)
{
    return !strpbrk(name, ",:\\\"");
}

/* An empty folder shows nothing. The host's copy of /etc has some in place of private ones. */
static bool top_shows(const struct root_entry *top, const char *path)
{
    const char *inner = path_within(path, top->target);
    AUTO_CLOSE int file = inner ? open_beneath(top->source, inner, O_PATH) : -1;
    AUTO_STRLIST struct strlist names = { 0 };
    return file >= 0 && (folder_list(file, &names) < 0 || names.count > 0);
}

static bool base_shows(const struct root_plan *tops, const char *path)
{
    bool shows = false;
    for (const struct root_entry *top = tops->entries; top < tops->entries + tops->count; top++) {
        if (top->kind == ENTRY_MASK && path_within(path, top->target))
            return false;
        shows |= top->source >= 0 && top_shows(top, path);
    }
    return shows;
}

/* Root can unmount a read path, with its covers, and look at the host's system beneath it. */
static int check_hidden(const struct root_plan *tops, const struct strlist *hidden,
                        struct error *err)
{
    for (size_t i = 0; i < hidden->count; i++) {
        const char *path = text_after(hidden->items[i], PART_OF) ?: hidden->items[i];
        if (path[0] == '/' && base_shows(tops, path))
            return fail(err, -EINVAL,
                        "%s cannot be hidden from a box with sudo, because it is a part of the "
                        "system; move it, or use an image, or name it with --read to show it",
                        path);
    }
    return 0;
}

static int add_base(const struct state *state, const struct box *box, struct root_plan *plan,
                    struct error *err)
{
    AUTO(root_plan_free) struct root_plan tops = { 0 };
    TRY(root_describe_tops(state, box, &tops, err));
    TRY(box->image[0] ? 0 : check_hidden(&tops, &plan->hidden, err));
    bool has_etc = false;
    for (size_t i = 0; i < tops.count; i++) {
        struct root_entry top = tops.entries[i];
        has_etc |= text_equal(top.target, "/etc");
        if (top.source >= 0 && !is_plain_name(top.target))
            return fail(err, -EINVAL, "a box with sudo cannot have a top folder named %s",
                        top.target);
        AUTO_FREE char *target = top.target = text_format(SYSTEM_BASE "%s", top.target);
        TRY(target ? root_plan_add(plan, &top, err) : fail_memory(err));
    }
    return has_etc ? 0 : root_plan_make(plan, ENTRY_FILE, SYSTEM_BASE "/etc/hostname", "", err);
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

/* A container's users must be able to enter the workspace. On the host, the box's folder keeps
 * everyone else out. */
static int add_containers(const struct box *box, struct root_plan *plan, struct error *err)
{
    if (fchmodat(box->fd, COPY_FOLDER, 0755, 0) < 0)
        return fail(err, -errno, "cannot open the workspace to containers: %m");
    return root_plan_make(plan, ENTRY_LINK, SYSTEM_DOCKER, BOX_INIT_PATH, err);
}

int root_describe_sudo(const struct state *state, const struct box *box,
                       const struct policy *policy, struct root_plan *plan, struct error *err)
{
    if (policy->system.containers)
        TRY(add_containers(box, plan, err));
    TRY(add_plan(policy, plan, err));
    TRY(root_plan_scratch(plan, SYSTEM_CHANGES, MIN(policy->limits.disk, physical_memory() / 2),
                          err));
    TRY(root_seed_system(state, box, err));
    AUTO_CLOSE int archives = box_own_folder(box, SYSTEM_FOLDER, err);
    TRY(archives);
    TRY(root_plan_mount(plan, ENTRY_WRITABLE, SYSTEM_ARCHIVES, archives, err));
    return add_base(state, box, plan, err);
}
