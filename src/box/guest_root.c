/* The box's root inside a virtual machine, from the list of mounts that the host made. */
#include "box/guest.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/confine/mounts.h"
#include "lib/link/guest.h"
#include "lib/link/system.h"

#include <limits.h>
#include <sys/mount.h>
#include <sys/param.h>

static int bind_from(const char *top, const char *from, int root, const char *path,
                     unsigned attributes, struct error *err)
{
    AUTO_CLOSE int folder = open_exactly(top, O_PATH);
    /* The kernel crosses into a mount of the host's only when O_DIRECTORY is given. */
    AUTO_CLOSE int source = open_beneath(folder, from, O_PATH | O_DIRECTORY);
    if (source == -ENOTDIR)
        source = open_beneath(folder, from, O_PATH);
    if (source < 0)
        return fail(err, source, "cannot find /%s for the box: %m", path);
    return mount_bind(source, root, path, attributes | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, err);
}

static int make_link(int root, const char *path, const char *target, struct error *err)
{
    AUTO_FREE char *parent_path = path_parent(path);
    AUTO_CLOSE int parent = parent_path ? make_folders_beneath(root, parent_path, 0755) : -1;
    if (symlinkat(target, parent, path_name(path)) < 0 && errno == ENOMEM)
        return fail_memory(err);
    return 0;
}

static int make_mount(int root, struct reader *plan, struct strlist *writable, struct error *err)
{
    enum guest_mount kind = reader_u8(plan);
    const char *path = reader_string(plan, PATH_MAX), *target = reader_string(plan, PATH_MAX);
    uint64_t size = reader_u64(plan);
    /* The size is a share of the host's memory, and the guest may have much less. */
    if (kind == GUEST_SCRATCH)
        return mount_scratch(root, path, MIN(size, physical_memory() / 2), err);
    if (kind == GUEST_LINK)
        return make_link(root, path, target, err);
    if (kind == GUEST_WRITABLE && strlist_addf(writable, GUEST_ROOT "/%s", path) < 0)
        return fail_memory(err);
    if (kind == GUEST_SYSTEM)
        return bind_from(GUEST_SYSTEM_DISK, text_after(path, &SYSTEM_BASE "/"[1]) ?: path, root,
                         path, MOUNT_ATTR_RDONLY, err);
    return bind_from(GUEST_OWN, path, root, path, kind == GUEST_WRITABLE ? 0 : MOUNT_ATTR_RDONLY,
                     err);
}

int guest_build_root(struct reader *plan, struct strlist *writable, struct error *err)
{
    AUTO_CLOSE int top = open_exactly("/", O_PATH);
    AUTO_CLOSE int own = open_exactly(GUEST_OWN, O_PATH);
    TRY(mount_bind(own, top, &GUEST_ROOT[1],
                   MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, err));
    AUTO_CLOSE int root = open_exactly(GUEST_ROOT, O_PATH);
    TRY(mount_memory(root, "dev", "mode=0755", err));
    TRY(mount_devices(root, "dev", err));
    for (uint32_t left = reader_u32(plan); left > 0 && !plan->failed; left--)
        TRY(make_mount(root, plan, writable, err));
    return reader_finish(plan) < 0 ? fail(err, -EBADMSG, "cannot read the box's plan") : 0;
}

/* An initramfs cannot be pivoted away from, so the root is moved on top of it. */
int guest_enter_root(struct error *err)
{
    AUTO_CLOSE int root = open_exactly(GUEST_ROOT, O_PATH);
    TRY(mount_proc(root, "proc", err));
    if (mount("sysfs", GUEST_ROOT "/sys", "sysfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
        return fail(err, -errno, "cannot mount /sys: %m");
    if (fchdir(root) < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0)
        return fail(err, -errno, "cannot enter the box's root: %m");
    return 0;
}
