/* The new root is the folder PART_ROOT itself. Each top folder of the base is an overlay there,
 * whose upper layer is the folder that it covers. An old gVisor has only mount(2), so this cannot
 * use lib/confine/mounts.h. */
#include "box/system/system.h"
#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/path.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/confine/identity.h"
#include "lib/link/system.h"

#include <limits.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#define UPPER SYSTEM_CHANGES "/root"
#define NEW_ROOT SYSTEM_CHANGES "/new"
#define LOCAL_CERTIFICATES "/usr/local/share/ca-certificates"
#define CONTAINER_STORAGE "/var/lib/docker"

static const char *const part_names[SYSTEM_PARTS] = { "root", "containers" };

static int open_part(const char *top, const char *name)
{
    AUTO_CLOSE int folder = open(top, O_PATH | O_CLOEXEC);
    mkdirat(folder, name, 0755);
    return open_beneath(folder, name, O_RDONLY | O_DIRECTORY);
}

static int restore_part(const char *name, struct archived_folder *part, struct error *err)
{
    *part = (struct archived_folder){ open_part(SYSTEM_CHANGES, name),
                                      open_part(SYSTEM_ARCHIVES, name) };
    if (part->folder < 0 || part->archives < 0)
        return fail(err, -errno, "cannot open the box's system: %m");
    if (archive_restore(part, err) < 0)
        return fail_within(err, "cannot restore system/%s in the box's folder", name);
    return part->first ? archive_save(part, ARCHIVE_NOTHING, err) : 0;
}

/* Makes PATH in the new root a folder or a file, whatever root left there. */
static int make_point(const char *path, mode_t type, char point[PATH_MAX])
{
    if (snprintf(point, PATH_MAX, NEW_ROOT "%s", path) >= PATH_MAX)
        return -ENAMETOOLONG;
    for (char *end = point + strlen(NEW_ROOT);;) {
        end = strchrnul(end + 1, '/');
        char cut = *end;
        mode_t wanted = cut ? S_IFDIR : type;
        struct stat status;
        *end = '\0';
        bool exists = lstat(point, &status) == 0;
        if (!exists || (status.st_mode & S_IFMT) != wanted) {
            TRY(exists ? tree_remove(AT_FDCWD, point) : 0);
            if ((wanted == S_IFDIR ? mkdir(point, 0755) : mknod(point, S_IFREG | 0644, 0)) < 0)
                return last_errno();
        }
        if (!(*end = cut))
            return 0;
    }
}

/* A microvm's kernel mounts each of the host's mounts when it is first opened as a folder. */
static bool open_as_folder(const char *path)
{
    AUTO_CLOSE int folder = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return folder >= 0;
}

static int mount_at(const char *source, const char *path, const char *type, unsigned long flags,
                    const char *options, struct error *err)
{
    bool is_file = flags & MS_BIND && !open_as_folder(source);
    char point[PATH_MAX];
    int result = make_point(path, is_file ? S_IFREG : S_IFDIR, point);
    if (result < 0 || mount(source, point, type, flags, options) < 0)
        return fail(err, result < 0 ? result : -errno, "cannot mount %s in the box's system: %m",
                    path);
    return 0;
}

/* An overlay opens its lower files with O_NOATIME if whoever mounted it has CAP_FOWNER. The host
 * refuses that to QEMU's virtiofsd, for files of its own root. So a read-only overlay that was
 * mounted without that capability goes in between. */
static int cover_shared_folder(const char *path, struct error *err)
{
    struct statfs file_system;
    if (statfs(path, &file_system) < 0 || file_system.f_type != FUSE_SUPER_MAGIC)
        return 0;
    char options[2 * PATH_MAX];
    snprintf(options, sizeof options, "lowerdir=%s:" SYSTEM_CHANGES "/empty", path);
    mkdir(SYSTEM_CHANGES "/empty", 0755);
    pid_t child = fork();
    if (child == 0)
        _exit(capabilities_set(UINT32_MAX, ~CAP_TO_MASK(CAP_FOWNER)) < 0 ||
              mount("overlay", path, "overlay", MS_RDONLY, options) < 0);
    return child > 0 && spawn_wait(child) == 0 ? 0 : fail(err, -EIO, "cannot mount %s", path);
}

/* Cordon's generated files lie over the base's /etc. */
static int mount_overlay(const char *name, struct error *err)
{
    char path[NAME_MAX + 2], work[2 * NAME_MAX], options[PATH_MAX];
    snprintf(path, sizeof path, "/%s", name);
    snprintf(work, sizeof work, SYSTEM_CHANGES "/work-%s", name);
    snprintf(options, sizeof options,
             "lowerdir=%s" SYSTEM_BASE "%s,upperdir=" UPPER "%s,workdir=%s",
             text_equal(name, "etc") ? "/etc:" : "", path, path, work);
    mkdir(work, 0700);
    return mount_at("overlay", path, "overlay", 0, options, err);
}

/* Shows the path FROM at PATH in the new root. A link is copied. */
static int carry(const char *from, const char *path, struct error *err)
{
    char target[PATH_MAX] = { 0 }, point[PATH_MAX];
    if (readlink(from, target, sizeof target - 1) < 0)
        return errno == ENOENT ? 0 : mount_at(from, path, NULL, MS_BIND | MS_REC, NULL, err);
    char there[PATH_MAX] = { 0 };
    snprintf(point, sizeof point, NEW_ROOT "%s", path);
    if (readlink(point, there, sizeof there - 1) > 0 && text_equal(there, target))
        return 0;
    int result = make_point(path, S_IFREG, point);
    if (result < 0 || unlink(point) < 0 || symlink(target, point) < 0)
        return fail(err, result < 0 ? result : -errno, "cannot make the link %s: %m", path);
    return 0;
}

static int mount_base(struct error *err)
{
    AUTO_CLOSE int base = open(SYSTEM_BASE, O_PATH | O_CLOEXEC);
    AUTO_STRLIST struct strlist names = { 0 };
    int result = folder_list(base, &names);
    if (result < 0)
        return fail(err, result, "cannot list the box's system: %m");
    for (size_t i = 0; i < names.count; i++) {
        char from[PATH_MAX];
        snprintf(from, sizeof from, SYSTEM_BASE "/%s", names.items[i]);
        bool is_folder = open_as_folder(from);
        TRY(is_folder ? cover_shared_folder(from, err) : 0);
        TRY(is_folder ? mount_overlay(names.items[i], err)
                      : carry(from, from + strlen(SYSTEM_BASE), err));
    }
    return 0;
}

/* The bundle that update-ca-certificates wrote has an earlier run's CA, so Cordon's link returns.
 */
static int prepare_etc(int upper, struct error *err)
{
    AUTO_CLOSE int etc = make_folders_beneath(upper, "etc", 0755);
    int result = etc < 0 ? etc : accounts_merge(etc, "passwd");
    if (result < 0 || (result = accounts_merge(etc, "group")) < 0)
        return fail(err, result, "cannot make the box's accounts: %m");
    unlinkat(etc, "ssl/certs/ca-certificates.crt", 0);
    unlinkat(etc, "ssl/certs/java/cacerts", 0);
    return 0;
}

/* What a program expects of any system, and a base may lack. A script that sets its own PATH
 * finds `sudo` too, and update-ca-certificates keeps the box's CA. */
static void add_usual_files(void)
{
    static const struct {
        const char *path;
        mode_t mode;
    } folders[] = {
        { "/root", 0700 },
        { "/home", 0755 },
        { "/opt", 0755 },
        { "/srv", 0755 },
        { "/mnt", 0755 },
        { "/run/lock", 01777 },
        { LOCAL_CERTIFICATES, 0755 },
    };
    for (size_t i = 0; i < COUNT(folders); i++)
        if (mkdir(folders[i].path, 0) == 0)
            chmod(folders[i].path, folders[i].mode);
    static const char *const links[][2] = {
        { BOX_PROGRAMS "/sudo", "/usr/local/bin/sudo" },
        { BOX_CA_FILE, LOCAL_CERTIFICATES "/cordon.crt" },
        { "/run", "/var/run" },
        { "/run/lock", "/var/lock" },
    };
    for (size_t i = 0; i < COUNT(links); i++)
        if (symlink(links[i][0], links[i][1]) < 0)
            continue;
}

/* Mounts are shared, so that what root mounts later reaches the user's view. /dev is not, since
 * each terminal's session may have a /dev/tty of its own. */
static int pivot(struct error *err)
{
    if (chdir(NEW_ROOT) < 0 || syscall(SYS_pivot_root, ".", "run/lock") < 0 || chdir("/") < 0 ||
        umount2("/run/lock", MNT_DETACH) < 0 || rmdir("/run/lock") < 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_SHARED, NULL) < 0 ||
        mount(NULL, "/dev", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return fail(err, -errno, "cannot enter the box's system: %m");
    return 0;
}

int system_enter_root(const struct strlist *carried, struct archived_folder parts[SYSTEM_PARTS],
                      struct error *err)
{
    for (size_t i = 0; i < SYSTEM_PARTS; i++)
        TRY(restore_part(part_names[i], &parts[i], err));
    TRY(prepare_etc(parts[PART_ROOT].folder, err));
    if (unshare(CLONE_NEWNS) < 0 || mkdir(NEW_ROOT, 0755) < 0 ||
        mount(UPPER, NEW_ROOT, NULL, MS_BIND, NULL) < 0)
        return fail(err, -errno, "cannot mount the box's system: %m");
    TRY(mount_base(err));
    TRY(mount_at("tmpfs", "/run", "tmpfs", MS_NOSUID, "mode=0755,size=64m", err));
    TRY(carry(SYSTEM_CHANGES "/containers", CONTAINER_STORAGE, err));
    TRY(carry("/dev", "/dev", err));
    TRY(carry("/sys", "/sys", err));
    for (size_t i = 0; i < carried->count; i++)
        TRY(carry(carried->items[i], carried->items[i], err));
    mkdir(NEW_ROOT "/proc", 0555);
    mkdir(NEW_ROOT "/run/lock", 0755);
    TRY(pivot(err));
    add_usual_files();
    return 0;
}

/* The files of an image belong to the user, as the host has only that one uid for the box. */
int system_enter_user_view(struct error *err)
{
    static const char *const closed[] = { "/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64" };
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        return fail(err, -errno, "cannot make the user's view of the system: %m");
    for (size_t i = 0; i < COUNT(closed); i++) {
        struct stat status;
        if (lstat(closed[i], &status) == 0 && S_ISDIR(status.st_mode) &&
            mount(NULL, closed[i], NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL) < 0 &&
            errno != EINVAL)
            return fail(err, -errno, "cannot make %s read-only: %m", closed[i]);
    }
    return 0;
}
