#include "host/monitor/measurement.h"

#include "lib/base/fd.h"
#include "lib/base/spawn.h"
#include "lib/base/units.h"
#include "lib/link/usage.h"

#include <poll.h>

static int begin(const struct box *box, char *const *argv, struct measurement *measurement,
                 struct error *err)
{
    AUTO_CLOSE int read_end = -1, write_end = -1;
    if (fd_pipe(&read_end, &write_end) < 0)
        return fail(err, -errno, "cannot measure the box: %m");
    const int fds[] = { box->fd, write_end };
    pid_t pid =
        spawn(&(struct spawn){ NULL, argv, NULL, fds, COUNT(fds), .own_session = true }, err);
    TRY(pid);
    *measurement = (struct measurement){ pid, take_fd(&read_end), monotonic_milliseconds() };
    return 0;
}

int measurement_begin_disk(const struct box *box, struct measurement *measurement,
                           struct error *err)
{
    return begin(box, (char *[]){ "cordon-usage", NULL }, measurement, err);
}

int measurement_begin_memory(const struct box *box, pid_t box_pid, struct measurement *measurement)
{
    char uid[16], pid[16];
    snprintf(uid, sizeof uid, "%u", box->uid);
    snprintf(pid, sizeof pid, "%d", box_pid);
    return begin(box, (char *[]){ "cordon-memory", uid, pid, NULL }, measurement,
                 &(struct error){ 0 });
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
