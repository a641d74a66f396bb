/* The keeper and the saver are outside the box's pid namespace, so the box's root can neither
 * signal nor trace them. Every later child of the keeper is born inside it. */
#include "box/command.h"
#include "box/containers/containers.h"
#include "box/files.h"
#include "box/system/sudo.h"
#include "box/system/system.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/confine/filter.h"
#include "lib/confine/identity.h"
#include "lib/link/system.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>

#define CGROUPS SYSTEM_CHANGES "/cgroups"
/* All but the first are for the limits of containers. */
#define CONTROLLERS "+pids +cpu +cpuset +memory"
#define OWN_PROCESSES 2
#define PIDS_MAX 4194304
#define CHECK_INTERVAL_MS 100

static bool is_writable;

bool system_is_writable(void)
{
    return is_writable;
}

static int read_plan(struct buf *text, uint64_t *pids, struct strlist *carried, struct error *err)
{
    *pids = MIN(strtoull(buf_text(text), NULL, 10), PIDS_MAX - OWN_PROCESSES) + OWN_PROCESSES;
    for (const char *item = buf_text(text), *end; (end = strstr(item, SYSTEM_PLAN_END));
         item = end + strlen(SYSTEM_PLAN_END))
        if (item[0] == '/')
            strlist_addf(carried, "%.*s", (int)(end - item), item);
    return carried->failed ? fail_memory(err) : 0;
}

/* Linux locks the mounts that a new user namespace inherits, against every root. Without that, a
 * vm's root could make the guest's copy of a read path writable, and lose what it wrote there. */
static int lock_mounts(struct error *err)
{
    /* With nosuid and nodev locked, a container engine could not remount its own storage. */
    if (mount(NULL, SYSTEM_CHANGES, NULL, MS_REMOUNT | MS_BIND, NULL) < 0)
        return fail(err, -errno, "cannot remount the box's system: %m");
    pid_t holder = namespaces_fork(CLONE_NEWNS, err);
    TRY(holder);
    while (holder == 0)
        pause();
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, holder, 0);
    int result =
        setns(process, CLONE_NEWNS) < 0 ? fail(err, -errno, "cannot lock the mounts: %m") : 0;
    spawn_kill(&holder);
    return result;
}

/* Root is exempt from RLIMIT_NPROC, but not from a cgroup. Linux keeps the root of a cgroup
 * namespace from raising its limit or leaving it. The processes are in a cgroup further down, so
 * that a container engine can make others beside it. */
static int enter_cgroup(uint64_t pids, struct error *err)
{
    char limit[24];
    snprintf(limit, sizeof limit, "%ju", (uintmax_t)pids);
    if (mkdir(CGROUPS, 0755) < 0 || mount("cgroup", CGROUPS, "cgroup2", 0, "nsdelegate") < 0 ||
        chdir(CGROUPS) < 0 ||
        file_write_existing(AT_FDCWD, "cgroup.subtree_control", CONTROLLERS) < 0 ||
        mkdir("box", 0755) < 0 || mkdir("box/commands", 0755) < 0 ||
        file_write_existing(AT_FDCWD, "box/pids.max", limit) < 0 ||
        file_write_existing(AT_FDCWD, "box/cgroup.procs", "0") < 0 ||
        unshare(CLONE_NEWCGROUP) < 0 ||
        file_write_existing(AT_FDCWD, "box/commands/cgroup.procs", "0") < 0)
        return fail(err, -errno, "cannot limit the processes of the box's root: %m");
    return 0;
}

/* gVisor checks a cgroup's limit at only some forks, and its root can leave the cgroup. So there
 * the keeper counts, and ends the box. Gives the milliseconds until the next count: about one for
 * each process that there is room for. */
static int check_processes(const struct platform *platform, uint64_t pids)
{
    struct sysinfo kernel;
    if (!platform->user_is_root || sysinfo(&kernel) < 0)
        return CHECK_INTERVAL_MS;
    if (kernel.procs <= pids + 1)
        return (int)MIN(pids + 2 - kernel.procs, CHECK_INTERVAL_MS);
    say("root went past the box's limit of %ju processes; --pids sets it",
        (uintmax_t)pids - OWN_PROCESSES);
    _exit(EXIT_CORDON_FAILED);
}

static void accept_sudo(const struct platform *platform, int listening)
{
    AUTO_CLOSE int client = accept4(listening, NULL, NULL, SOCK_CLOEXEC);
    if (client >= 0 && fork() == 0) {
        fd_close_others(&client, 1);
        sudo_serve(platform, client);
        _exit(0);
    }
}

static _Noreturn void keep(const struct platform *platform, pid_t box, pid_t saver, uint64_t pids,
                           int listening)
{
    close(CONTROL_LINK_FD);
    close(NETWORK_LINK_FD);
    command_prepare_inheritance();
    for (;;) {
        if (poll(&(struct pollfd){ listening, POLLIN }, 1, check_processes(platform, pids)) > 0)
            accept_sudo(platform, listening);
        int status;
        for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
            if (ended == box || ended == saver)
                _exit(exit_code_of(status));
    }
}

static pid_t start_saver(const struct platform *platform,
                         struct archived_folder parts[SYSTEM_PARTS], struct error *err)
{
    AUTO_CLOSE int listening = system_listen(SYSTEM_SAVE_SOCKET, err);
    TRY(listening);
    pid_t saver = fork();
    if (saver == 0) {
        close(CONTROL_LINK_FD);
        close(NETWORK_LINK_FD);
        saver_run(platform, parts, listening);
    }
    for (size_t i = 0; i < SYSTEM_PARTS; i++) {
        close_fd(&parts[i].folder);
        close_fd(&parts[i].archives);
    }
    return saver < 0 ? fail(err, -errno, "cannot start saving the system: %m") : saver;
}

int system_start(const struct platform *platform, struct error *err)
{
    AUTO_BUF struct buf plan = { 0 };
    if (file_read(AT_FDCWD, SYSTEM_PLAN, &plan) == -ENOENT)
        return 0;
    is_writable = true;
    open_without_openat2 = open_stepwise;
    uint64_t pids;
    AUTO_STRLIST struct strlist carried = { 0 };
    struct archived_folder parts[SYSTEM_PARTS];
    TRY(read_plan(&plan, &pids, &carried, err));
    TRY(platform->has_own_disk ? lock_mounts(err) : 0);
    TRY(platform->user_is_root ? 0 : enter_cgroup(pids, err));
    TRY(system_enter_root(&carried, parts, err));
    pid_t saver = start_saver(platform, parts, err);
    TRY(saver);
    AUTO_CLOSE int listening = system_listen(SYSTEM_SUDO_SOCKET, err);
    TRY(listening);
    pid_t box = unshare(CLONE_NEWPID) < 0 ? -1 : fork();
    if (box > 0)
        keep(platform, box, saver, pids, listening);
    if (box < 0 || mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
        return fail(err, -errno, "cannot start the box: %m");
    TRY(containers_start(platform, err));
    return system_enter_user_view(err);
}
