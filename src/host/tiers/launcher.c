#include "host/tiers/launcher.h"

#include "host/handoff/cgroup.h"
#include "host/tiers/processors.h"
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

/* What a child tells `cordon run`: a pid or a failure. It fits in one atomic write to a pipe. */
struct report {
    pid_t pid;
    struct error failure;
};

struct launcher {
    const struct launch *launch;
    const struct launcher_steps *steps;
    int report;
    cpu_set_t processors;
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

/* The process is made dumpable for a moment, because otherwise root owns its files in /proc. */
static int raise_oom_score(struct error *err)
{
    int was_dumpable = prctl(PR_GET_DUMPABLE);
    prctl(PR_SET_DUMPABLE, 1);
    int result = file_write_existing(AT_FDCWD, "/proc/self/oom_score_adj", OOM_FIRST);
    prctl(PR_SET_DUMPABLE, was_dumpable == 1);
    return result < 0 ? fail(err, result, "cannot raise the box's OOM score: %m") : 0;
}

/* The parent is `cordon run`, which later executes the monitor. It has no pid in this namespace, so
 * the REPORT pipe shows whether it died before PR_SET_PDEATHSIG took effect. */
static int die_with_parent(int report, struct error *err)
{
    struct pollfd parent = { .fd = report };
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || poll(&parent, 1, 0) != 0)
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
    TRY(processors_bind(&launcher->processors, err));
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
    TRY(die_with_parent(launcher->report, err));
    execve(steps->program, steps->argv, steps->envp ?: (char *const[]){ NULL });
    return fail(err, -errno, "cannot run %s: %m", steps->argv[0]);
}

static pid_t fork_box(struct launcher *launcher, int flags, int reports, struct error *err)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();
    pid_t pid = namespaces_fork(BOX_NAMESPACES | flags, err);
    if (pid != 0)
        return pid;
    close_fd(&reports);
    struct report report = { 0 };
    become_box(launcher, uid, gid, &report.failure);
    report_and_exit(launcher->report, &report);
}

/* Runs in the intermediate process. CLONE_PARENT makes the box a child of `cordon run`. */
static pid_t fork_box_as_unused_uid(struct launcher *launcher, struct error *err)
{
    const struct launch *launch = launcher->launch;
    umask(022);
    TRY(mounts_map_to_user(launch->plan, launch->box->uid, err));
    TRY(mounts_record_paths(launch->plan, err));
    /* A score that root sets, with CAP_SYS_RESOURCE, is also the lowest that the box can set. */
    TRY(raise_oom_score(err));
    TRY(identity_assume(launch->box->uid, err));
    return fork_box(launcher, CLONE_PARENT, -1, err);
}

/* For root, which must change uid before it makes the box, and must itself stay root. */
static pid_t fork_intermediate(struct launcher *launcher, int reports, struct error *err)
{
    pid_t pid = fork();
    if (pid != 0)
        return pid < 0 ? fail(err, -errno, "cannot start the box: %m") : pid;
    close_fd(&reports);
    struct report report = { 0 };
    report.pid = fork_box_as_unused_uid(launcher, &report.failure);
    report_and_exit(launcher->report, &report);
}

/* Reads until the box's first program is executed. PID is 0 if a report will give it. */
static pid_t read_reports(int reports, pid_t pid, struct error *err)
{
    int result = 0;
    for (struct report report; fd_read_exactly(reports, &report, sizeof report) == 0;) {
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
    AUTO_CLOSE int reports = -1;
    struct launcher launcher = { launch, steps, -1 };
    TRY(processors_choose(launch, &launcher.processors, err));
    bool as_root = geteuid() == 0;
    if (!as_root)
        TRY(mounts_record_paths(launch->plan, err));
    if (fd_pipe(&reports, &launcher.report) < 0)
        return fail(err, -errno, "cannot start the box: %m");
    pid_t child =
        as_root ? fork_intermediate(&launcher, reports, err) : fork_box(&launcher, 0, reports, err);
    close_fd(&launcher.report);
    TRY(child);
    pid_t pid = read_reports(reports, as_root ? 0 : child, err);
    if (as_root)
        spawn_wait(child);
    return pid;
}
