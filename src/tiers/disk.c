#include "tiers/disk.h"

#include "confine/mounts.h"
#include "tiers/guest_plan.h"
#include "tiers/tool.h"
#include "workspace/copy.h"

#include <ftw.h>
#include <linux/capability.h>
#include <sys/mount.h>

#define BYTES_PER_NAME 16384
#define LEAST_SIZE (64 * MIB)
#define OPEN_FOLDERS_MAX 64

const struct engine_kind engine_mke2fs = { "mke2fs",
                                           { "/usr/sbin/mke2fs", "/sbin/mke2fs" },
                                           "e2fsprogs" };

/* nftw takes no context. Only the child that becomes mke2fs uses this. */
static uint64_t size_needed;

/* mke2fs would give up at such a thing, as it would at root's private folders under /usr. */
static int cover(const char *path, bool is_folder)
{
    AUTO_CLOSE int top = open("/", O_PATH | O_CLOEXEC);
    AUTO_CLOSE int empty = open("/empty", O_PATH | O_CLOEXEC);
    return is_folder ? mount_memory(top, path + 1, "mode=0", NULL)
                     : mount_bind(empty, top, path + 1, MOUNT_ATTR_RDONLY, NULL);
}

static int measure(const char *path, const struct stat *status, int type, struct FTW *place)
{
    if (type == FTW_NS)
        return FTW_CONTINUE;
    size_needed += BYTES_PER_NAME + (uint64_t)status->st_blocks * 512 * 9 / 8;
    /* A file system that compresses has fewer blocks than the copy will. */
    if (status->st_size < (off_t)(1024 * MIB))
        size_needed += (uint64_t)status->st_size;
    bool is_folder = S_ISDIR(status->st_mode);
    if ((!is_folder && !S_ISREG(status->st_mode)) ||
        faccessat(AT_FDCWD, path, is_folder ? R_OK | X_OK : R_OK, AT_EACCESS) == 0)
        return FTW_CONTINUE;
    return cover(path, is_folder) < 0 ? FTW_STOP : FTW_SKIP_SUBTREE;
}

/* The file is sparse, so a generous size costs nothing. */
static int size_disk(void *context, struct error *err)
{
    size_needed = LEAST_SIZE + ((const struct disk *)context)->room;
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
    if (file < 0 || fchmod(file, 0644) < 0 || hand_over(file, "", disk->uid) < 0)
        return fail(err, -errno, "cannot make a disk in %s: %m", disk->state->path);
    TRY(root_plan_mount(plan, ENTRY_WRITABLE, "/disk", file, err));
    TRY(root_plan_make(plan, ENTRY_FILE, "/empty", NULL, err));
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
    int result = tool_run(&tool, disk->doing, err);
    if (result == 0)
        return 0;
    unlinkat(disk->folder, disk->name, 0);
    return fail_within(err, "failed while %s", disk->doing);
}
