#include "host/monitor/measurement.h"

#include "host/monitor/memory_use.h"
#include "lib/base/fd.h"
#include "lib/base/spawn.h"
#include "lib/base/units.h"
#include "lib/confine/identity.h"
#include "lib/link/usage.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>

static int note_start(struct measurement *measurement, pid_t pid, int *read_end)
{
    TRY(pid);
    *measurement = (struct measurement){ pid, take_fd(read_end), monotonic_milliseconds() };
    return 0;
}

int measurement_begin_disk(const struct box *box, struct measurement *measurement,
                           struct error *err)
{
    AUTO_CLOSE int read_end = -1, write_end = -1;
    if (fd_pipe(&read_end, &write_end) < 0)
        return fail(err, -errno, "cannot measure the box's disk use: %m");
    char *const argv[] = { "cordon-usage", NULL };
    const int fds[] = { box->fd, write_end };
    const struct spawn how = { NULL, argv, NULL, fds, COUNT(fds), .own_session = true };
    return note_start(measurement, spawn(&how, err), &read_end);
}

/* This child reads only the kernel's figures. It has no namespace of its own and no Landlock,
 * because only the owner of the box's user namespace may look into all of its processes. */
static _Noreturn void measure_memory(const struct box *box, pid_t box_pid, int write_end)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    struct stat folder;
    struct usage usage = { fstat(box->fd, &folder) < 0 ? last_errno() : 0 };
    fd_close_others(&write_end, 1);
    if (usage.result == 0 && geteuid() == 0)
        usage.result = identity_assume(box->uid, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (usage.result == 0)
        usage.result = memory_of_box(box_pid, folder.st_dev, &usage.bytes);
    _exit(fd_write_all(write_end, &usage, sizeof usage) < 0);
}

int measurement_begin_memory(const struct box *box, pid_t box_pid, struct measurement *measurement)
{
    AUTO_CLOSE int read_end = -1, write_end = -1;
    TRY(fd_pipe(&read_end, &write_end));
    pid_t pid = fork();
    if (pid == 0)
        measure_memory(box, box_pid, write_end);
    return note_start(measurement, pid < 0 ? last_errno() : pid, &read_end);
}

bool measurement_is_due(const struct measurement *measurement)
{
    return measurement->pid == 0 && monotonic_milliseconds() >= measurement->rests_until;
}

bool measurement_is_done(const struct measurement *measurement)
{
    struct pollfd done = { .fd = measurement->result, .events = POLLIN };
    return measurement->pid > 0 && poll(&done, 1, 0) > 0;
}

/* The next measurement waits twice as long as this one took, so that a large box does not keep a
 * core busy. */
int measurement_finish(struct measurement *measurement, uint64_t *bytes)
{
    struct usage usage = { 0 };
    int result = fd_read_exactly(measurement->result, &usage, sizeof usage);
    measurement_cancel(measurement);
    uint64_t now = monotonic_milliseconds();
    measurement->rests_until = now + 2 * (now - measurement->began);
    *bytes = usage.bytes;
    return result < 0 ? result : (int)usage.result;
}

void measurement_cancel(struct measurement *measurement)
{
    if (measurement->pid <= 0)
        return;
    spawn_kill(&measurement->pid);
    close_fd(&measurement->result);
}
