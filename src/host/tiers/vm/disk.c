#include "host/tiers/vm/disk.h"

#include "host/tiers/tool.h"
#include "host/tiers/vm/guest_plan.h"
#include "lib/base/copy.h"
#include "lib/base/fd.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"

#include <ftw.h>
#include <linux/capability.h>
#include <sys/mount.h>

#define BYTES_PER_NAME 16384
#define DISK_SIZE_MIN (64 * MIB)
#define OPEN_FOLDERS_MAX 64

const struct engine_kind engine_mke2fs = { "mke2fs",
                                           { "/usr/sbin/mke2fs", "/sbin/mke2fs" },
                                           "e2fsprogs" };

/* nftw takes no context. Only the child that becomes mke2fs uses this. */
static uint64_t size_needed;

static bool can_be_copied(int folder, const char *name, struct stat *status)
{
    if (fstatat(folder, name, status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    int needed = S_ISDIR(status->st_mode) ? R_OK | X_OK : R_OK;
    return S_ISLNK(status->st_mode) || faccessat(folder, name, needed, AT_EACCESS) == 0;
}

/* Recreates NAME in TO. The bind is recursive, because a mount beneath NAME may be a mask. */
static int bind_entry(int from, int to, const char *name, const struct stat *status)
{
    char target[PATH_MAX] = { 0 };
    if (readlinkat(from, name, target, sizeof target - 1) > 0)
        return symlinkat(target, to, name);
    AUTO_CLOSE int tree = open_tree(from, name, OPEN_TREE_CLONE | AT_RECURSIVE | O_CLOEXEC);
    int made = S_ISDIR(status->st_mode) ? mkdirat(to, name, 0700) : mknodat(to, name, S_IFREG, 0);
    return tree < 0 || made < 0 ? -1 : move_mount(tree, "", to, name, MOVE_MOUNT_F_EMPTY_PATH);
}

/* mke2fs fails at a path that it cannot read, such as root's private folders under /usr. In an
 * overlay, such a path cannot even be mounted over, so its parent is rebuilt without it. */
static int exclude_path(const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    AUTO_CLOSE int old = parent ? open_exactly(parent, O_PATH) : -ENOMEM;
    AUTO_STRLIST struct strlist names = { 0 };
    TRY(folder_list(old, &names));
    if (!strlist_has(&names, path_name(path)))
        return 0;
    TRY(mount("tmpfs", fd_path(old).text, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755"));
    AUTO_CLOSE int new = open_exactly(parent, O_PATH);
    struct stat status;
    for (size_t i = 0; i < names.count; i++)
        if (can_be_copied(old, names.items[i], &status))
            TRY(bind_entry(old, new, names.items[i], &status));
    return 0;
}

static int measure(const char *path, const struct stat *seen, int type, struct FTW *place)
{
    struct stat status;
    if (!can_be_copied(AT_FDCWD, path, &status))
        return exclude_path(path) < 0 ? FTW_STOP : FTW_SKIP_SUBTREE;
    size_needed += BYTES_PER_NAME + (uint64_t)status.st_blocks * 512 * 9 / 8;
    /* A file system that compresses has fewer blocks than the copy will. */
    if (status.st_size < (off_t)(1024 * MIB))
        size_needed += (uint64_t)status.st_size;
    return FTW_CONTINUE;
}

/* The file is sparse, so a generous size costs nothing. */
static int size_disk(void *context, struct error *err)
{
    size_needed = DISK_SIZE_MIN + ((const struct disk *)context)->free_space;
    if (nftw(ENGINE_BOX, measure, OPEN_FOLDERS_MAX, FTW_PHYS | FTW_ACTIONRETVAL) != 0 ||
        truncate("/disk", (off_t)size_needed) < 0)
        return fail(err, -errno, "cannot size the disk: %m");
    return 0;
}

int disk_make(const struct disk *disk, struct root_plan *plan, struct error *err)
{
    struct engine mke2fs;
    TRY(engine_find(disk->state, disk->policy, &engine_mke2fs, &mke2fs, err));
    unlinkat(disk->folder, disk->name, 0);
    AUTO_CLOSE int file = create_beneath(disk->folder, disk->name, O_RDONLY | O_EXCL, 0600);
    if (file < 0 || fchmod(file, 0644) < 0 || chown_if_root(file, "", disk->uid) < 0)
        return fail(err, -errno, "cannot make a disk in %s: %m", disk->state->path);
    TRY(root_plan_mount(plan, ENTRY_WRITABLE, "/disk", file, err));
    TRY(root_plan_make(plan, ENTRY_LINK, "/etc/mtab", "/proc/self/mounts", err));
    char *const argv[] = {
        mke2fs.path,
        "-qF",
        "-text4",
        "-b4096",
        "-I256",
        "-i16384",
        "-m0",
        "-O^has_journal,^resize_inode,sparse_super2",
        "-Enodiscard,lazy_itable_init=1,no_copy_xattrs,num_backup_sb=0",
        "-d",
        ENGINE_BOX,
        "/disk",
        NULL,
    };
    const struct tool tool = {
        disk->uid, plan, argv, 1U << CAP_DAC_READ_SEARCH, size_disk, (void *)disk,
    };
    int result = tool_run(&tool, disk->activity, err);
    if (result == 0)
        return 0;
    unlinkat(disk->folder, disk->name, 0);
    return fail_within(err, "failed while %s", disk->activity);
}
