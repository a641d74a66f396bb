/* Helpers that each make or change one kind of mount. */
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/confine/mount_internal.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

bool is_folder(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISDIR(status.st_mode);
}

static int make_file_point(int dir, const char *path)
{
    AUTO_FREE char *parent_path = path_parent(path);
    AUTO_CLOSE int parent = parent_path ? make_folders_beneath(dir, parent_path, 0755) : -ENOMEM;
    TRY(parent);
    return create_beneath(parent, path_name(path), O_RDONLY | O_EXCL, 0644);
}

int mount_point(int dir, const char *path, bool folder, struct error *err)
{
    int fd = open_beneath(dir, path, O_PATH);
    if (fd == -ENOENT)
        fd = folder ? make_folders_beneath(dir, path, 0755) : make_file_point(dir, path);
    return fd < 0 ? fail(err, fd, "cannot make /%s in the box: %m", path) : fd;
}

int mount_new(int dir, const char *path, const char *type, unsigned long flags, const char *options,
              struct error *err)
{
    AUTO_CLOSE int point = mount_point(dir, path, true, err);
    TRY(point);
    if (mount(type, fd_path(point).text, type, flags | MS_NOSUID, options) < 0)
        return fail(err, -errno, "cannot mount %s on /%s: %m; `cordon doctor` may tell why", type,
                    path);
    return 0;
}

int mount_memory(int dir, const char *path, const char *options, struct error *err)
{
    return mount_new(dir, path, "tmpfs", MS_NODEV, options, err);
}

/* An empty file takes memory too, so their number is bounded: one for each page, and a few more. */
int mount_scratch(int dir, const char *path, uint64_t size, struct error *err)
{
    char options[96];
    snprintf(options, sizeof options, "mode=1777,size=%ju,nr_inodes=%ju", (uintmax_t)size,
             (uintmax_t)(size / (4 * KIB) + 1024));
    return mount_memory(dir, path, options, err);
}

int mount_proc(int dir, const char *path, struct error *err)
{
    /* In a user namespace, the kernel refuses a new /proc unless its atime flags match the
     * host's. */
    struct statvfs host = { .f_flag = ST_RELATIME };
    statvfs("/proc", &host);
    unsigned long times = host.f_flag & ST_NOATIME    ? MS_NOATIME
                          : host.f_flag & ST_RELATIME ? MS_RELATIME
                                                      : MS_STRICTATIME;
    if (host.f_flag & ST_NODIRATIME)
        times |= MS_NODIRATIME;
    return mount_new(dir, path, "proc", MS_NODEV | MS_NOEXEC | times, NULL, err);
}

int mount_bind(int source, int dir, const char *path, unsigned attributes, struct error *err)
{
    AUTO_CLOSE int point = mount_point(dir, path, is_folder(source), err);
    TRY(point);
    struct mount_attr change = { .attr_set = attributes };
    AUTO_CLOSE int copy = open_tree(source, "", AT_EMPTY_PATH | OPEN_TREE_CLONE | O_CLOEXEC);
    if (copy < 0 || mount_setattr(copy, "", AT_EMPTY_PATH, &change, sizeof change) < 0 ||
        move_mount(copy, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
        return fail(err, -errno, "cannot mount /%s: %m", path);
    return 0;
}

int mount_devices(int dir, const char *path, struct error *err)
{
    static const char *const devices[] = {
        "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty",
    };
    static const char *const links[][2] = {
        { "fd", "/proc/self/fd" },       { "stdin", "/proc/self/fd/0" },
        { "stdout", "/proc/self/fd/1" }, { "stderr", "/proc/self/fd/2" },
        { "ptmx", "pts/ptmx" },
    };
    AUTO_CLOSE int dev = mount_point(dir, path, true, err);
    TRY(dev);
    for (size_t i = 0; i < COUNT(devices); i++) {
        AUTO_CLOSE int device = open_exactly(devices[i], O_PATH);
        if (device < 0)
            return fail(err, device, "cannot open %s: %m", devices[i]);
        TRY(mount_bind(device, dev, path_name(devices[i]), MOUNT_ATTR_RDONLY, err));
    }
    for (size_t i = 0; i < COUNT(links); i++)
        if (symlinkat(links[i][1], dev, links[i][0]) < 0)
            return fail(err, -errno, "cannot make /dev/%s: %m", links[i][0]);
    return mount_new(dev, "pts", "devpts", MS_NOEXEC, "ptmxmode=0666,mode=0620,max=256", err);
}

int mount_stage(struct error *err)
{
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("tmpfs", MOUNT_STAGE, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755") < 0)
        return fail(err, -errno,
                    "cannot mount in a new namespace: %m; `cordon doctor` gives the fix");
    int stage = open(MOUNT_STAGE, O_PATH | O_CLOEXEC);
    return stage < 0 ? fail(err, -errno, "cannot open " MOUNT_STAGE ": %m") : stage;
}

int mount_make_read_only(int dir, const char *path, struct error *err)
{
    struct mount_attr change = { .attr_set = MOUNT_ATTR_RDONLY };
    if (mount_setattr(dir, path, AT_SYMLINK_NOFOLLOW, &change, sizeof change) < 0)
        return fail(err, -errno, "cannot make %s read-only: %m", path);
    return 0;
}

int mounts_pivot(int dir, const char *path, struct error *err)
{
    AUTO_CLOSE int root = open_beneath(dir, path, O_PATH | O_DIRECTORY);
    if (root < 0 || fchdir(root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
        umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
        return fail(err, -errno, "cannot enter the box's root: %m");
    return 0;
}
