#include "host/snapshot/layers.h"

#include "host/diff/change_scan.h"
#include "lib/base/copy.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"

#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

/* A smaller folder is copied, since an overlay does not behave quite like a plain folder:
 * docs/reference/compatibility.md. */
#define LARGE_NAMES 500
#define LARGE_BYTES (32 * MIB)

struct size_budget {
    size_t names;
    uint64_t bytes;
};

/* True if the folder has more names or bytes than LEFT. Stops reading as soon as it knows. */
static bool exceeds(int parent, const char *name, struct size_budget *left, int depth)
{
    AUTO_CLOSE int dir = open_beneath(parent, name, O_RDONLY | O_DIRECTORY);
    AUTO_LISTING struct listing listing = { 0 };
    if (dir < 0 || listing_read(dir, left->names + 1, &listing) < 0)
        return false;
    for (struct listed entry; listing_next(&listing, &entry);) {
        struct stat status = { 0 };
        if (entry.type == DT_REG)
            fstatat(dir, entry.name, &status, AT_SYMLINK_NOFOLLOW);
        if (left->names-- == 0 || (uint64_t)status.st_size > left->bytes || depth > DEPTH_MAX / 2)
            return true;
        left->bytes -= (uint64_t)status.st_size;
        if (entry.type == DT_DIR && exceeds(dir, entry.name, left, depth + 1))
            return true;
    }
    return false;
}

/* These file systems can be neither an overlay's upper layer nor idmapped. */
static bool is_on_plain_file_system(int fd)
{
    static const long unsuitable[] = {
        OVERLAYFS_SUPER_MAGIC, NFS_SUPER_MAGIC,  FUSE_SUPER_MAGIC,     V9FS_MAGIC,
        CIFS_SUPER_MAGIC,      SMB2_SUPER_MAGIC, ECRYPTFS_SUPER_MAGIC,
    };
    struct statfs status;
    if (fstatfs(fd, &status) < 0)
        return false;
    for (size_t i = 0; i < COUNT(unsuitable); i++)
        if (status.f_type == unsuitable[i])
            return false;
    return true;
}

static bool has_mount_beneath(const char *path)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return true;
    bool found = false;
    struct mntent mount;
    char line[2 * PATH_MAX];
    while (!found && getmntent_r(mounts, &mount, line, sizeof line)) {
        const char *rest = path_within(mount.mnt_dir, path);
        found = rest && rest[0];
    }
    endmntent(mounts);
    return found;
}

bool layer_suits(const struct box *box, int folder, const char *path)
{
    struct size_budget budget = { LARGE_NAMES, LARGE_BYTES };
    return exceeds(folder, ".", &budget, 0) && is_on_plain_file_system(box->fd) &&
           (geteuid() != 0 || is_on_plain_file_system(folder)) &&
           fsetxattr(box->fd, "user.cordon", "", 0, 0) == 0 && !has_mount_beneath(path);
}

static int make_owned(const struct box *box, int layer, const char *name, mode_t mode)
{
    return mkdirat(layer, name, mode) < 0 ? last_errno() : chown_if_root(layer, name, box->uid);
}

int layer_create(const struct box *box, size_t number, mode_t mode, struct error *err)
{
    AUTO_CLOSE int layer = box_own_folder(box, layer_name(number).text, err);
    TRY(layer);
    int result = make_owned(box, layer, "upper", mode);
    return result < 0 ? fail(err, result, "cannot make a layer for box %s: %m", box->name) : 0;
}

/* PATH is the user's folder, and PLACE is where the box has it now. */
static int plan_layer(const struct layer_planning *planning, size_t number, const char *path,
                      const char *place, struct error *err)
{
    const struct box *box = planning->box;
    AUTO_CLOSE int layer = box_own_folder(box, layer_name(number).text, err);
    TRY(layer);
    int result = tree_remove(layer, "work") ?: make_owned(box, layer, "work", 0700);
    if (result == 0)
        result = layer_number_mount_point(box->fd, layer, (uint8_t)number, place);
    if (result < 0)
        return fail(err, result, "cannot prepare the layer for %s: %m", path);
    AUTO_FREE char *source = path_join(box->workspace, path);
    AUTO_FREE char *target = path_join(box_inner_path(box), place);
    if (!source || !target)
        return fail_memory(err);
    AUTO_CLOSE int lower = open_exactly(source, O_PATH | O_DIRECTORY);
    /* The user may have removed the folder since; the box keeps what it wrote there. */
    if (lower < 0)
        lower = box_own_folder(box, EMPTY_FOLDER, err);
    TRY(lower);
    TRY(layer_mask(planning, layer, lower, path, err));
    return root_plan_layer(planning->plan, target, lower, layer, err);
}

/* Finding a layer that has moved takes a walk of the box's tree, which cordon-changes does. */
int layers_plan(const struct layer_planning *planning, const struct origin *origin,
                struct error *err)
{
    const struct box *box = planning->box;
    AUTO(change_scan_free) struct change_scan scan = { 0 };
    const struct strlist *moved = &scan.moved_layers;
    for (size_t i = 0; i < origin->layers.count; i++) {
        const char *path = origin->layers.items[i];
        bool is_in_place = layer_is_in_place(box->fd, i, path);
        if (!is_in_place && moved->count == 0)
            TRY(change_scan_files(box, (struct change_scan_request){ CHANGE_SCAN_COUNT }, NULL,
                                  &scan, err));
        const char *place = is_in_place ? path : i < moved->count ? moved->items[i] : "";
        if (place[0])
            TRY(plan_layer(planning, i, path, place, err));
    }
    return 0;
}
