/* Builds a box's tree of mounts from its root_plan. */
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/confine/mount_internal.h"

#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/xattr.h>

#define SPLIT_DEPTH_MAX 16

struct build_fds {
    int root;
    int empty_folder;
    int empty_file;
    const struct root_entry *plan_end;
};

static int record_path(int fd, char **path)
{
    char place[PATH_MAX] = { 0 };
    if (fd < 0)
        return 0;
    if (readlink(fd_path(fd).text, place, sizeof place - 1) < 0)
        return last_errno();
    *path = strdup(place);
    return *path ? 0 : -ENOMEM;
}

int mounts_record_paths(struct root_plan *plan, struct error *err)
{
    for (struct root_entry *entry = plan->entries; entry < plan->entries + plan->count; entry++)
        if (record_path(entry->source, &entry->source_path) < 0 ||
            record_path(entry->layer, &entry->layer_path) < 0)
            return fail(err, -errno, "cannot find %s: %m", entry->target);
    return 0;
}

static int reopen(int *fd, const char *path, struct error *err)
{
    if (*fd < 0)
        return 0;
    AUTO_CLOSE int original = take_fd(fd);
    *fd = open_exactly(path, O_PATH);
    struct stat before, now;
    if (*fd < 0 || fstat(original, &before) < 0 || fstat(*fd, &now) < 0)
        return fail(err, -errno, "cannot open %s: %m", path);
    if (before.st_dev != now.st_dev || before.st_ino != now.st_ino)
        return fail(err, -ESTALE, "%s was replaced while the box was starting", path);
    return 0;
}

/* What is lent at one path. LAYER is a set-up's folder that lies over SOURCE, or negative. */
struct lent {
    int source;
    int layer;
};

static int lend(const struct build_fds *fds, struct lent what, const char *path, int depth,
                struct error *err);

static bool lets_through(int layer)
{
    return is_folder(layer) && getxattr(fd_path(layer).text, "user.overlay.opaque", NULL, 0) < 0;
}

static int lend_child(const struct build_fds *fds, struct lent parent, const char *folder,
                      const char *name, int depth, struct error *err)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_CLOSE int child = open_beneath(parent.source, name, O_PATH | O_NOFOLLOW);
    AUTO_CLOSE int layer =
        parent.layer < 0 ? -1 : open_beneath(parent.layer, name, O_PATH | O_NOFOLLOW);
    if (layer >= 0 && !(is_folder(child) && lets_through(layer))) {
        close_fd(&child);
        child = take_fd(&layer);
    }
    struct stat status;
    if (!path || child < 0 || fstat(child, &status) < 0)
        return path ? 0 : fail_memory(err);
    if (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode))
        return lend(fds, (struct lent){ child, layer }, path, depth, err);
    char target[PATH_MAX] = { 0 };
    if (S_ISLNK(status.st_mode) && (readlinkat(child, "", target, sizeof target - 1) < 0 ||
                                    symlinkat(target, fds->root, path) < 0))
        return fail(err, -errno, "cannot copy the link /%s: %m", path);
    return 0;
}

/* A folder with a mount beneath it cannot be a lower layer, so its children are lent one by one. */
static int lend_in_parts(const struct build_fds *fds, struct lent what, const char *path, int depth,
                         struct error *err)
{
    AUTO_STRLIST struct strlist names = { 0 };
    int result = folder_list(what.source, &names);
    if (result == 0 && what.layer >= 0)
        result = folder_list(what.layer, &names);
    if (result < 0)
        return fail(err, result, "cannot list /%s: %m", path);
    TRY(mount_memory(fds->root, path, "mode=0755", err));
    strlist_sort(&names);
    for (size_t i = 0; i < names.count; i++)
        if (i == 0 || strcmp(names.items[i], names.items[i - 1]) != 0)
            TRY(lend_child(fds, what, path, names.items[i], depth + 1, err));
    return mount_make_read_only(fds->root, path, err);
}

static bool has_mounts_beneath(int source)
{
    AUTO_CLOSE int alone = open_tree(source, "", AT_EMPTY_PATH | OPEN_TREE_CLONE | O_CLOEXEC);
    return alone < 0 && errno == EINVAL;
}

static bool is_in_sysfs(int source)
{
    struct statfs system;
    return fstatfs(source, &system) == 0 && system.f_type == SYSFS_MAGIC;
}

/* FIRST and LAST are further layers, above and below, or -1. */
static int mount_layers(const struct build_fds *fds, int first, struct lent what, int last,
                        const char *path, int depth, struct error *err)
{
    const int layers[] = { first, what.layer, what.source, last };
    AUTO_BUF struct buf options = { 0 };
    for (size_t i = 0; i < COUNT(layers); i++)
        if (layers[i] >= 0)
            buf_printf(&options, "%s%s",
                       options.len ? ":" : "userxattr,lowerdir=", fd_path(layers[i]).text);
    TRY(options.failed ? fail_memory(err) : 0);
    int result = mount_new(fds->root, path, "overlay", MS_RDONLY | MS_NODEV, options.data, err);
    if (result == -EINVAL && depth < SPLIT_DEPTH_MAX && has_mounts_beneath(what.source))
        return lend_in_parts(fds, what, path, depth, err);
    return result;
}

/* A folder is lent as an overlay, because sockets and FIFOs still work in a read-only bind mount.
 * Sysfs has neither, and cannot be a layer. */
static int lend(const struct build_fds *fds, struct lent what, const char *path, int depth,
                struct error *err)
{
    if (!is_folder(what.source) || (is_in_sysfs(what.source) && !has_mounts_beneath(what.source)))
        return mount_bind(what.source, fds->root, path, ATTRIBUTES_READ_ONLY, err);
    return mount_layers(fds, -1, what, fds->empty_folder, path, depth, err);
}

static int build_lent(const struct build_fds *fds, const struct root_entry *entry,
                      struct error *err)
{
    return lend(fds, (struct lent){ entry->source, -1 }, entry->target + 1, 0, err);
}

static int build_writable(const struct build_fds *fds, const struct root_entry *entry,
                          struct error *err)
{
    return mount_bind(entry->source, fds->root, entry->target + 1, ATTRIBUTES_WRITABLE, err);
}

/* Volatile, because unmounting would otherwise sync the whole disk. */
static int build_layered(const struct build_fds *fds, const struct root_entry *entry,
                         struct error *err)
{
    char options[256], mask[48] = "";
    struct fd_path layer = fd_path(entry->layer);
    if (faccessat(entry->layer, LAYER_MASK, F_OK, 0) == 0 || errno != ENOENT)
        snprintf(mask, sizeof mask, "%s/" LAYER_MASK ":", layer.text);
    snprintf(options, sizeof options,
             "userxattr,volatile,lowerdir=%s%s,upperdir=%s/upper,workdir=%s/work", mask,
             fd_path(entry->source).text, layer.text, layer.text);
    return mount_new(fds->root, entry->target + 1, "overlay", MS_NODEV, options, err);
}

static int build_mask(const struct build_fds *fds, const struct root_entry *entry,
                      struct error *err)
{
    AUTO_CLOSE int there = open_beneath(fds->root, entry->target + 1, O_PATH);
    if (there == -ENOENT || there == -EACCES)
        return 0;
    return mount_bind(is_folder(there) ? fds->empty_folder : fds->empty_file, fds->root,
                      entry->target + 1, ATTRIBUTES_READ_ONLY, err);
}

static int build_scratch(const struct build_fds *fds, const struct root_entry *entry,
                         struct error *err)
{
    return mount_scratch(fds->root, entry->target + 1, entry_size(entry), err);
}

static int generate(const struct build_fds *fds, const struct root_entry *entry)
{
    AUTO_FREE char *parent_path = path_parent(entry->target + 1);
    AUTO_CLOSE int parent =
        parent_path ? make_folders_beneath(fds->root, parent_path, 0755) : -ENOMEM;
    TRY(parent);
    const char *name = path_name(entry->target);
    if (entry->kind == ENTRY_LINK)
        return symlinkat(entry->text, parent, name) < 0 ? last_errno() : 0;
    AUTO_CLOSE int fd = create_beneath(parent, name, O_WRONLY | O_EXCL, 0644);
    return fd < 0 ? fd : fd_write_all(fd, entry->text, strlen(entry->text));
}

/* A generated file or link is skipped if something lent is already at its path. */
static int build_generated(const struct build_fds *fds, const struct root_entry *entry,
                           struct error *err)
{
    int result = generate(fds, entry);
    if (result < 0 && result != -EEXIST && result != -EROFS && result != -ELOOP)
        return fail(err, result, "cannot make %s in the box: %m", entry->target);
    return 0;
}

/* The generated files and the mount points within the entry are made first, and form an upper
 * layer. If one of them fails, its own entry says so later. */
static int build_underlay(const struct build_fds *fds, const struct root_entry *entry,
                          struct error *err)
{
    for (const struct root_entry *inner = entry + 1; inner < fds->plan_end; inner++) {
        if (inner->kind == ENTRY_MASK || !path_within(inner->target, entry->target))
            continue;
        bool is_generated = inner->kind == ENTRY_FILE || inner->kind == ENTRY_LINK;
        bool needs_folder = inner->source < 0 || is_folder(inner->source);
        int made = is_generated ? generate(fds, inner)
                                : mount_point(fds->root, inner->target + 1, needs_folder, NULL);
        if (!is_generated)
            close_fd(&made);
    }
    AUTO_CLOSE int own = mount_point(fds->root, entry->target + 1, true, err);
    TRY(own);
    return mount_layers(fds, own, (struct lent){ entry->source, entry->layer }, -1,
                        entry->target + 1, 0, err);
}

static int (*const builders[])(const struct build_fds *, const struct root_entry *,
                               struct error *) = {
    [ENTRY_SYSTEM] = build_lent,       [ENTRY_LENT] = build_lent,
    [ENTRY_WRITABLE] = build_writable, [ENTRY_LAYERED] = build_layered,
    [ENTRY_MASK] = build_mask,         [ENTRY_SCRATCH] = build_scratch,
    [ENTRY_FILE] = build_generated,    [ENTRY_LINK] = build_generated,
    [ENTRY_IMAGE] = build_lent,        [ENTRY_UNDERLAY] = build_underlay,
};

static int build_all(int stage, const struct root_plan *plan, struct error *err)
{
    TRY(mount_memory(stage, "root", "mode=0755", err));
    AUTO_CLOSE int root = mount_point(stage, "root", true, err);
    AUTO_CLOSE int empty_folder = mount_point(stage, "empty", true, err);
    AUTO_CLOSE int empty_file = mount_point(stage, "empty-file", false, err);
    if (root < 0 || empty_folder < 0 || empty_file < 0)
        return error_code(err->code);
    const struct build_fds fds = { root, empty_folder, empty_file, plan->entries + plan->count };
    for (const struct root_entry *entry = plan->entries; entry < fds.plan_end; entry++) {
        bool has_setup = entry->layer >= 0 && builders[entry->kind] == build_lent;
        TRY(builders[has_setup ? ENTRY_UNDERLAY : entry->kind](&fds, entry, err));
    }
    return 0;
}

int mounts_build(struct root_plan *plan, struct error *err)
{
    /* The sources are opened first, because the stage would cover any that lie in MOUNT_STAGE. */
    for (struct root_entry *entry = plan->entries; entry < plan->entries + plan->count; entry++) {
        TRY(reopen(&entry->source, entry->source_path, err));
        TRY(reopen(&entry->layer, entry->layer_path, err));
    }
    AUTO_CLOSE int stage = mount_stage(err);
    TRY(stage);
    root_plan_sort(plan);
    TRY(build_all(stage, plan, err));
    return take_fd(&stage);
}
