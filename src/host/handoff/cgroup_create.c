/* Finding a place for a box's cgroup, and creating it there. */
#include "host/handoff/cgroup.h"

#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define NAME_PREFIX "cordon-"
/* Where the processes of Cordon's own cgroup go, in version 2. */
#define LEAF NAME_PREFIX "host"
#define MOVE_TRIES 20
#define SWEEP_INTERVAL_US 50000
#define SWEEP_TRIES 1200

struct cgroup_version {
    int number;
    const char *mount;
    const char *marker; /* what precedes the path in /proc/self/cgroup */
};

static const struct cgroup_version versions[] = {
    { 1, "/sys/fs/cgroup/memory", ":memory:" },
    { 2, "/sys/fs/cgroup", "\n0::" },
};

static bool can_hold_box(const struct cgroup_version *version, int folder)
{
    AUTO_BUF struct buf controllers = { 0 };
    if (faccessat(folder, "cgroup.procs", W_OK, 0) < 0 || faccessat(folder, ".", W_OK, 0) < 0)
        return false;
    return version->number == 1 || (file_read(folder, "cgroup.controllers", &controllers) == 0 &&
                                    strstr(buf_text(&controllers), "memory"));
}

static bool has_mark(int folder, const char *user_name, const char *trusted_name)
{
    return fgetxattr(folder, user_name, NULL, 0) > 0 ||
           fgetxattr(folder, trusted_name, NULL, 0) > 0;
}

/* In a unit that it has not delegated, systemd takes the limit away when it reloads, and may stop
 * the whole unit when the box reaches the limit. */
static bool belongs_to_systemd(int folder)
{
    return has_mark(folder, "user.invocation_id", "trusted.invocation_id") &&
           !has_mark(folder, "user.delegate", "trusted.delegate");
}

/* A container may have its own cgroup at the top of the mount, under a path that is the host's. */
static int open_own(const struct cgroup_version *version, const char *own)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%.*s", version->mount, (int)strcspn(own, "\n"), own);
    if (text_ends_with(path, "/" LEAF))
        *strrchr(path, '/') = '\0';
    while (access(path, F_OK) < 0 && errno == ENOENT && strlen(path) > strlen(version->mount))
        *strrchr(path, '/') = '\0';
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder >= 0 && can_hold_box(version, folder) ? take_fd(&folder) : -1;
}

/* The parent is always Cordon's own cgroup, so the box stays under every limit that Cordon has. */
static int find_parent(struct cgroup *cgroup, struct error *err)
{
    AUTO_BUF struct buf own = { 0 };
    buf_add_text(&own, "\n");
    file_read(AT_FDCWD, "/proc/self/cgroup", &own);
    for (size_t i = 0; i < COUNT(versions) && cgroup->parent < 0; i++) {
        const char *line = strstr(buf_text(&own), versions[i].marker);
        cgroup->version = versions[i].number;
        cgroup->parent = line ? open_own(&versions[i], line + strlen(versions[i].marker)) : -1;
    }
    if (cgroup->parent >= 0 && (cgroup->version == 1 || !belongs_to_systemd(cgroup->parent)))
        return 0;
    return fail(
        err, -EPERM,
        "a memory limit needs a cgroup that is delegated to Cordon, and this one is not. "
        "Start Cordon with `systemd-run %s--scope -p Delegate=yes cordon ...`, or give its "
        "service Delegate=yes (cgroup v2); or run it as root (cgroup v1); or leave the limit "
        "out",
        geteuid() == 0 ? "" : "--user ");
}

static void move_processes_to_leaf(int parent)
{
    AUTO_BUF struct buf pids = { 0 };
    mkdirat(parent, LEAF, 0755);
    if (file_read(parent, "cgroup.procs", &pids) < 0 || pids.len == 0)
        return;
    char *rest = pids.data;
    for (const char *pid; (pid = strsep(&rest, "\n")) && *pid;)
        file_write_existing(parent, LEAF "/cgroup.procs", pid);
}

/* In version 2, only a cgroup that holds no process can give its children a controller. The moved
 * processes keep their limits, and stay in their unit. A fork meanwhile takes another try. */
static int pass_controller_on(int parent, struct error *err)
{
    int result = file_write_existing(parent, "cgroup.subtree_control", "+memory");
    for (int tries = MOVE_TRIES; result == -EBUSY && tries > 0; tries--) {
        move_processes_to_leaf(parent);
        result = file_write_existing(parent, "cgroup.subtree_control", "+memory");
    }
    return result < 0 ? fail(err, result, "cannot enable the memory controller for the box: %m")
                      : 0;
}

int cgroup_check(struct error *err)
{
    AUTO(cgroup_remove) struct cgroup cgroup = CGROUP_INIT;
    TRY(find_parent(&cgroup, err));
    return cgroup.version;
}

/* Removes the cgroups of monitors that were killed along with their sweepers. The kernel keeps a
 * cgroup that still has processes. */
static void remove_abandoned(int parent)
{
    AUTO_STRLIST struct strlist names = { 0 };
    folder_list(parent, &names);
    for (size_t i = 0; i < names.count; i++) {
        const char *owner = text_after(names.items[i], NAME_PREFIX);
        uint64_t pid;
        if (owner && parse_number(owner, INT_MAX, &pid) == 0 &&
            ((pid_t)pid == getpid() || (kill((pid_t)pid, 0) < 0 && errno == ESRCH)))
            unlinkat(parent, names.items[i], AT_REMOVEDIR);
    }
}

/* A monitor that is killed cannot remove its cgroup, so this child waits to do it. The box dies
 * with the monitor, but not at once. */
static _Noreturn void sweep_after_monitor(const struct cgroup *cgroup, int lifeline)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "cordon-sweeper");
    fd_close_others((const int[]){ cgroup->parent, lifeline }, 2);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    char never;
    fd_read_exactly(lifeline, &never, 1);
    for (int tries = SWEEP_TRIES; tries > 0; tries--) {
        if (unlinkat(cgroup->parent, cgroup->name, AT_REMOVEDIR) == 0 || errno != EBUSY)
            break;
        usleep(SWEEP_INTERVAL_US);
    }
    _exit(0);
}

static int start_sweeper(struct cgroup *cgroup, struct error *err)
{
    AUTO_CLOSE int lifeline = -1;
    cgroup->sweeper = fd_pipe(&lifeline, &cgroup->lifeline) < 0 ? -1 : fork();
    if (cgroup->sweeper == 0)
        sweep_after_monitor(cgroup, lifeline);
    return cgroup->sweeper < 0 ? fail(err, -errno, "cannot look after the box's cgroup: %m") : 0;
}

int cgroup_create(struct cgroup *cgroup, uint64_t memory, struct error *err)
{
    TRY(find_parent(cgroup, err));
    if (cgroup->version == 2)
        TRY(pass_controller_on(cgroup->parent, err));
    remove_abandoned(cgroup->parent);
    snprintf(cgroup->name, sizeof cgroup->name, NAME_PREFIX "%d", (int)getpid());
    TRY(start_sweeper(cgroup, err));
    if (mkdirat(cgroup->parent, cgroup->name, 0755) == 0)
        cgroup->folder = open_beneath(cgroup->parent, cgroup->name, O_PATH);
    if (cgroup->folder >= 0)
        cgroup->procs = open_beneath(cgroup->folder, "cgroup.procs", O_WRONLY);
    if (cgroup->procs < 0)
        return fail(err, -errno, "cannot make a cgroup for the memory limit: %m");
    return cgroup_set_memory(cgroup, memory, err);
}
