/* Entering user namespaces. */
#include "lib/base/file.h"
#include "lib/confine/identity.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static int namespaces_refused(struct error *err, int code)
{
    return fail(err, code,
                "cannot use user namespaces: %m. Allow them (sysctl user.max_user_namespaces and "
                "kernel.unprivileged_userns_clone; on Ubuntu, Cordon's AppArmor profile); "
                "`cordon doctor` gives the exact fix");
}

static int write_map(const char *file, unsigned inside, unsigned outside)
{
    char line[48];
    snprintf(line, sizeof line, "%u %u 1\n", inside, outside);
    return file_write_existing(AT_FDCWD, file, line);
}

int namespaces_map(uid_t outside_uid, gid_t outside_gid, uid_t inside, struct error *err)
{
    /* The kernel gives root the id map files of a process that is not dumpable. */
    int was_dumpable = prctl(PR_GET_DUMPABLE);
    prctl(PR_SET_DUMPABLE, 1);
    int result = file_write_existing(AT_FDCWD, "/proc/self/setgroups", "deny");
    if (result == 0 || result == -ENOENT)
        result = write_map("/proc/self/uid_map", inside, outside_uid);
    if (result == 0)
        result = write_map("/proc/self/gid_map", inside, outside_gid);
    prctl(PR_SET_DUMPABLE, was_dumpable == 1);
    return result < 0 ? namespaces_refused(err, result) : 0;
}

int namespaces_enter(int flags, uid_t inside, struct error *err)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();
    if (unshare(CLONE_NEWUSER | flags) < 0)
        return namespaces_refused(err, -errno);
    return namespaces_map(uid, gid, inside, err);
}

pid_t namespaces_fork(int flags, struct error *err)
{
    long pid = syscall(SYS_clone, CLONE_NEWUSER | flags | SIGCHLD, NULL, NULL, NULL, NULL);
    return pid < 0 ? namespaces_refused(err, -errno) : (pid_t)pid;
}

void identity_leave_namespace_root(void)
{
    /* /proc/sys/kernel belongs to the host's root. If it shows another uid, we are not that
     * root. */
    struct stat status;
    if (geteuid() == 0 && stat("/proc/sys/kernel", &status) == 0 && status.st_uid != 0 &&
        namespaces_enter(0, ORDINARY_UID, NULL) == 0)
        capabilities_drop(NULL);
}
