/* Id-mapped mounts, for boxes that root starts. Such a box has an unused uid, which can reach
 * neither the state folder nor the files that root lends. So root first mounts each source where
 * that uid can reach it. The rest of the start is then the same as for any user. */
#include "lib/base/file.h"
#include "lib/base/spawn.h"
#include "lib/confine/identity.h"
#include "lib/confine/mount_internal.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>

/* The user namespace that describes one mapping of a file's owner to the box. */
struct mapping {
    int ids;
    uid_t owner;
    gid_t group;
};

static int map_id(int process, const char *file, unsigned from, unsigned to)
{
    char line[48];
    snprintf(line, sizeof line, "%u %u 1\n", from, to);
    return file_write_existing(process, file, line);
}

static int open_mapping(uid_t owner, gid_t group, uid_t uid)
{
    pid_t holder = namespaces_fork(0, NULL);
    TRY(holder);
    if (holder == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
        _exit(0);
    }
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", (int)holder);
    AUTO_CLOSE int process = open(path, O_PATH | O_CLOEXEC);
    int ids = -EPERM;
    if (map_id(process, "uid_map", owner, uid) == 0 && map_id(process, "gid_map", group, uid) == 0)
        ids = openat(process, "ns/user", O_RDONLY | O_CLOEXEC);
    spawn_kill(&holder);
    return ids;
}

/* If the file system does not support id mapping, the box gets the permissions of "others". */
static void map_owner(int tree, struct mapping *last, uid_t uid)
{
    struct stat status;
    if (fstat(tree, &status) < 0)
        return;
    if (last->ids < 0 || last->owner != status.st_uid || last->group != status.st_gid) {
        close_fd(&last->ids);
        *last = (struct mapping){ open_mapping(status.st_uid, status.st_gid, uid), status.st_uid,
                                  status.st_gid };
    }
    struct mount_attr change = { .attr_set = MOUNT_ATTR_IDMAP | MOUNT_ATTR_RDONLY,
                                 .userns_fd = (unsigned)last->ids };
    mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change);
}

/* Root makes a guest's KVM device node in the state folder, which is often mounted nodev. Clearing
 * nodev is safe here, because this copy of the mount holds only that node. */
static void allow_device(int tree)
{
    struct stat status;
    struct mount_attr change = { .attr_clr = MOUNT_ATTR_NODEV };
    if (fstat(tree, &status) == 0 && S_ISCHR(status.st_mode))
        mount_setattr(tree, "", AT_EMPTY_PATH, &change, sizeof change);
}

static int detach(int *fd)
{
    AUTO_CLOSE int original = take_fd(fd);
    if (original < 0)
        return 0;
    /* A copy of a shared mount is shared too, so mounts on it would propagate to the host. */
    struct mount_attr private = { .propagation = MS_PRIVATE };
    *fd = open_tree(original, "", AT_EMPTY_PATH | AT_RECURSIVE | OPEN_TREE_CLONE | O_CLOEXEC);
    if (*fd < 0 ||
        mount_setattr(*fd, "", AT_EMPTY_PATH | AT_RECURSIVE, &private, sizeof private) < 0)
        return last_errno();
    return 0;
}

static int attach(int stage, int tree, struct error *err)
{
    if (tree < 0)
        return 0;
    char name[16];
    snprintf(name, sizeof name, "%d", tree);
    AUTO_CLOSE int point = mount_point(stage, name, is_folder(tree), err);
    TRY(point);
    if (move_mount(tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
        return fail(err, -errno, "cannot hand a folder over to the box's uid: %m");
    return 0;
}

static int detach_all(struct root_plan *plan, uid_t uid, struct error *err)
{
    struct mapping last = { .ids = -1 };
    int result = 0;
    for (size_t i = 0; i < plan->count && result == 0; i++) {
        struct root_entry *entry = &plan->entries[i];
        if (detach(&entry->source) < 0 || detach(&entry->layer) < 0)
            result = fail(err, -errno, "cannot mount %s as root: %m; `cordon doctor` gives the fix",
                          entry->target);
        else if (entry->kind == ENTRY_LENT || entry->kind == ENTRY_IMAGE ||
                 entry->kind == ENTRY_LAYERED)
            map_owner(entry->source, &last, uid);
        else if (entry->kind == ENTRY_SYSTEM)
            allow_device(entry->source);
        if (result == 0 && entry->kind != ENTRY_LAYERED)
            map_owner(entry->layer, &last, uid);
    }
    close_fd(&last.ids);
    return result;
}

int mounts_map_to_user(struct root_plan *plan, uid_t uid, struct error *err)
{
    TRY(detach_all(plan, uid, err));
    if (unshare(CLONE_NEWNS) < 0)
        return fail(err, -errno,
                    "cannot make a mount namespace: %m; `cordon doctor` gives the fix");
    AUTO_CLOSE int stage = mount_stage(err);
    TRY(stage);
    for (size_t i = 0; i < plan->count; i++) {
        TRY(attach(stage, plan->entries[i].source, err));
        TRY(attach(stage, plan->entries[i].layer, err));
    }
    return 0;
}
