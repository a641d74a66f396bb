#include "host/tiers/launcher.h"

#include "host/handoff/cgroup.h"
#include "lib/base/fd.h"
#include "lib/base/file.h"
#include "lib/base/spawn.h"
#include "lib/confine/identity.h"
#include "lib/confine/mounts.h"
#include "lib/link/control.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#define BOX_NAMESPACES (CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS)

/* What a launcher tells the monitor: a pid or a failure. It is small enough to be written whole. */
struct report {
    pid_t pid;
    struct error failure;
};

struct launcher {
    const struct launch *launch;
    const struct launcher_steps *steps;
    int report;
};

static _Noreturn void report_and_exit(int fd, const struct report *report)
{
    fd_write_all(fd, report, sizeof *report);
    _exit(report->pid > 0 ? 0 : 1);
}

static int join_cgroup(int procs, struct error *err)
{
    if ((procs >= 0 && write(procs, "0", 1) != 1) || unshare(CLONE_NEWCGROUP) < 0)
        return fail(err, -errno,
                    "cannot enter the box's cgroup: %m; `cordon doctor` gives the fix");
    return 0;
}

/* The files in /proc of a process that cannot be dumped belong to root. */
static int raise_oom_score(struct error *err)
{
    int was_dumpable = prctl(PR_GET_DUMPABLE);
    prctl(PR_SET_DUMPABLE, 1);
    int result = file_write_existing(AT_FDCWD, "/proc/self/oom_score_adj", OOM_FIRST);
    prctl(PR_SET_DUMPABLE, was_dumpable == 1);
    return result < 0 ? fail(err, result, "cannot raise the box's OOM score: %m") : 0;
}

/* The monitor has no pid here, so its end of the pipe shows whether it died before the request. */
static int die_with_monitor(int report, struct error *err)
{
    struct pollfd monitor = { .fd = report };
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || poll(&monitor, 1, 0) != 0)
        return fail(err, -ESRCH, "the monitor has gone");
    return 0;
}

static int become_box(struct launcher *launcher, uid_t uid, gid_t gid, struct error *err)
{
    const struct launch *launch = launcher->launch;
    const struct launcher_steps *steps = launcher->steps;
    signals_reset();
    setsid();
    umask(022);
    TRY(namespaces_map(uid, gid, steps->inside_uid, err));
    TRY(raise_oom_score(err));
    TRY(join_cgroup(launch->cgroup_procs, err));
    int stage = mounts_build(launch->plan, err);
    TRY(stage);
    TRY(steps->confine(launch, stage, err));
    const int fds[] = {
        steps->input ? *steps->input : -1,
        launch->diagnostics,
        launch->diagnostics,
        [CONTROL_LINK_FD] = launch->control_link,
        [NETWORK_LINK_FD] = launch->network_link,
    };
    int result = fds_arrange(fds, COUNT(fds), &launcher->report);
    if (result < 0)
        return fail(err, result, "cannot hand the links to the box: %m");
    TRY(die_with_monitor(launcher->report, err));
    execve(steps->program, steps->argv, steps->envp);
    return fail(err, -errno, "cannot run %s: %m", steps->argv[0]);
}

static pid_t fork_box(struct launcher *launcher, int flags, int hear, struct error *err)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();
    pid_t pid = namespaces_fork(BOX_NAMESPACES | flags, err);
    if (pid != 0)
        return pid;
    close_fd(&hear);
    struct report report = { 0 };
    become_box(launcher, uid, gid, &report.failure);
    report_and_exit(launcher->report, &report);
}

/* The box's first process is made a child of the monitor, not of this go-between. */
static pid_t fork_box_as_stranger(struct launcher *launcher, struct error *err)
{
    const struct launch *launch = launcher->launch;
    umask(022);
    TRY(mounts_map_to_user(launch->plan, launch->box->uid, err));
    TRY(mounts_pin(launch->plan, err));
    /* A score that root sets, with CAP_SYS_RESOURCE, is also the lowest that the box can set. */
    TRY(raise_oom_score(err));
    TRY(identity_assume(launch->box->uid, err));
    return fork_box(launcher, CLONE_PARENT, -1, err);
}

static pid_t fork_go_between(struct launcher *launcher, int hear, struct error *err)
{
    pid_t pid = fork();
    if (pid != 0)
        return pid < 0 ? fail(err, -errno, "cannot start the box: %m") : pid;
    close_fd(&hear);
    struct report report = { 0 };
    report.pid = fork_box_as_stranger(launcher, &report.failure);
    report_and_exit(launcher->report, &report);
}

/* The pipe ends when the box's first program has been executed. PID is 0 if it is yet to be told.
 */
static pid_t await_launch(int hear, pid_t pid, struct error *err)
{
    int result = 0;
    for (struct report report; fd_read_exactly(hear, &report, sizeof report) == 0;) {
        if (report.pid > 0)
            pid = report.pid;
        else
            result = fail(err, report.failure.code, "%s", report.failure.text);
    }
    if (result < 0)
        spawn_kill(&pid);
    if (result == 0 && pid == 0)
        return fail(err, -ECHILD, "the box's launcher was killed");
    return result < 0 ? result : pid;
}

pid_t launcher_start(const struct launch *launch, const struct launcher_steps *steps,
                     struct error *err)
{
    AUTO_CLOSE int hear = -1;
    struct launcher launcher = { launch, steps, -1 };
    bool as_root = geteuid() == 0;
    if (!as_root)
        TRY(mounts_pin(launch->plan, err));
    if (fd_pipe(&hear, &launcher.report) < 0)
        return fail(err, -errno, "cannot start the box: %m");
    pid_t child =
        as_root ? fork_go_between(&launcher, hear, err) : fork_box(&launcher, 0, hear, err);
    close_fd(&launcher.report);
    TRY(child);
    pid_t pid = await_launch(hear, as_root ? 0 : child, err);
    if (as_root)
        spawn_wait(child);
    return pid;
}
