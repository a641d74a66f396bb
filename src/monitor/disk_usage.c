#include "monitor/disk_usage.h"

#include "base/fd.h"
#include "base/spawn.h"
#include "confine/filter.h"
#include "confine/identity.h"
#include "confine/landlock.h"

#include <signal.h>
#include <sys/prctl.h>

/* As root of a user namespace, it can enter the folders that the box has made unreadable. */
static int confine(void *context, struct error *err)
{
    const struct box *box = context;
    const struct grant grants[] = {
        { "/usr", GRANT_READ | GRANT_EXECUTE },
        { "/lib", GRANT_READ | GRANT_EXECUTE },
        { "/lib64", GRANT_READ | GRANT_EXECUTE },
        { "/dev/null", GRANT_READ | GRANT_WRITE },
        { NULL, GRANT_READ, box->fd },
    };
    if (geteuid() != 0)
        TRY(namespaces_enter(0, 0, err));
    if (fchdir(box->fd) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail(err, -errno, "cannot enter the box's folder: %m");
    TRY(landlock_restrict(grants, COUNT(grants), err));
    return filter_load(&filter_box, err);
}

int disk_usage_begin(const struct box *box, struct measurement *measurement, struct error *err)
{
    /* What Cordon itself keeps in the folder does not count. */
    static char *const argv[] = { "du",
                                  "-sk",
                                  "--exclude=./output*",
                                  "--exclude=./contents",
                                  "--exclude=./lent",
                                  "--exclude=./scratch-*",
                                  ".",
                                  NULL };
    AUTO_CLOSE int heard = -1, spoken = -1;
    if (fd_pipe(&heard, &spoken) < 0)
        return fail(err, -errno, "cannot measure the box's disk use: %m");
    const int fds[] = { -1, spoken };
    pid_t pid = spawn(&(struct spawn){ "/usr/bin/du", argv, NULL, fds, COUNT(fds),
                                       .own_session = true, .prepare = confine, (void *)box },
                      err);
    TRY(pid);
    *measurement = (struct measurement){ pid, take_fd(&heard) };
    return 0;
}

/* Its exit code is of no use: files that vanish during the walk make it 1. */
int disk_usage_finish(struct measurement *measurement, uint64_t *bytes, struct error *err)
{
    AUTO_BUF struct buf said = { .limit = KIB };
    fd_read_all(measurement->result, &said);
    disk_usage_cancel(measurement);
    char *end;
    *bytes = strtoull(buf_text(&said), &end, 10) * KIB;
    return *end == '\t' ? 0 : fail(err, -EIO, "cannot measure the box's disk use: du failed");
}

void disk_usage_cancel(struct measurement *measurement)
{
    if (measurement->pid <= 0)
        return;
    kill(measurement->pid, SIGKILL);
    spawn_wait(measurement->pid);
    close_fd(&measurement->result);
    measurement->pid = 0;
}
