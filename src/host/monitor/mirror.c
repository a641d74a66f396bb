/* For a tier that shares no folder with the host: passes the box's changes, unread, to the process
 * that writes them, and knows when that has caught up. */
#include "host/monitor/internal.h"
#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/base/spawn.h"
#include "lib/base/units.h"

#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>

/* How long the guest may be silent once it has been asked, and how long it may take in all. */
#define SILENCE_MS 60000
#define LAST_ROUND_MS 900000
#define LAST_ROUND_AFTER_LIMIT_MS 60000
#define WRITER_END_MS 2000

struct mirror {
    struct stream *guest;
    struct stream *writer;
    struct event *timer;
    size_t awaited; /* rounds that were asked for and have not been written */
    uint64_t last_heard;
    bool has_failed;
};

static void on_change(void *owner)
{
    struct monitor *monitor = owner;
    struct mirror *mirror = monitor->mirror;
    if (!mirror->has_failed && stream_move(mirror->guest, mirror->writer) > 0)
        mirror->last_heard = monotonic_milliseconds();
    size_t written = evbuffer_get_length(mirror->writer->input);
    evbuffer_drain(mirror->writer->input, written);
    if (written > mirror->awaited || mirror->writer->input_ended ||
        stream_exhausted(mirror->guest)) {
        mirror->has_failed = true;
        monitor_end(monitor, EXIT_CORDON_FAILED, "the box's changes stopped coming back", 0, 0);
    } else if (written > 0 && (mirror->awaited -= written) == 0) {
        clients_on_mirrored(monitor, true);
    }
}

static bool is_silent(const struct mirror *mirror)
{
    return mirror->awaited > 0 && monotonic_milliseconds() - mirror->last_heard > SILENCE_MS;
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
    struct monitor *monitor = context;
    bool is_paused = monitor->pause.holders > 0;
    if (is_paused)
        monitor->mirror->last_heard = monotonic_milliseconds();
    if (is_paused || is_silent(monitor->mirror))
        clients_on_mirrored(monitor, is_paused);
}

int mirror_start(struct monitor *monitor, struct error *err)
{
    static const struct timeval interval = { .tv_usec = 250000 };
    if (!monitor->run->mirror.pid)
        return 0;
    struct mirror *mirror = monitor->mirror = calloc(1, sizeof *mirror);
    if (!mirror)
        return fail_memory(err);
    mirror->writer =
        stream_from_fd(monitor->context.loop, take_fd(&monitor->run->mirror.link), STREAM_BOTH);
    mirror->guest = link_open(monitor->link, CONTROL_MIRROR, NULL);
    mirror->timer = event_new(monitor->context.loop, -1, EV_PERSIST, on_tick, monitor);
    if (!mirror->writer || !mirror->guest || !mirror->timer ||
        event_add(mirror->timer, &interval) < 0)
        return fail_memory(err);
    stream_watch(mirror->writer, on_change, monitor);
    stream_watch(mirror->guest, on_change, monitor);
    return 0;
}

void mirror_ask(struct mirror *mirror)
{
    if (evbuffer_add(mirror->guest->output, "", 1) < 0)
        mirror->has_failed = true;
    mirror->awaited++;
    mirror->last_heard = monotonic_milliseconds();
}

void mirror_abandon(struct mirror *mirror)
{
    if (mirror)
        mirror->has_failed = true;
}

void mirror_finish(struct monitor *monitor)
{
    struct mirror *mirror = monitor->mirror;
    if (!mirror || !monitor->has_started)
        return;
    if (monitor->exit_code == NO_EXIT_CODE)
        monitor->exit_code = EXIT_KILLED;
    monitor->is_ending = true;
    uint64_t deadline = monotonic_milliseconds() +
                        (monitor->why.text[0] ? LAST_ROUND_AFTER_LIMIT_MS : LAST_ROUND_MS);
    job_signal(monitor, MAIN_JOB, SIGKILL);
    mirror_ask(mirror);
    while (mirror->awaited > 0 && !mirror->has_failed && !is_silent(mirror) &&
           monotonic_milliseconds() < deadline) {
        progress("bringing the box's changes back");
        event_base_loop(monitor->context.loop, EVLOOP_ONCE);
    }
    progress_end();
    if (mirror->awaited == 0)
        return;
    if (!monitor->why.text[0]) {
        monitor->exit_code = EXIT_CORDON_FAILED;
        error_set(&monitor->why, -EIO, "the box did not finish sending its changes");
    }
    error_suffix(&monitor->why, "what it wrote in its last seconds may be lost");
}

/* The writer is left to read to the end, so that it drops a file that has only half arrived. */
void mirror_stop(struct monitor *monitor)
{
    struct mirror *mirror = take_ptr(&monitor->mirror);
    pid_t *writer = &monitor->run->mirror.pid;
    if (!mirror) {
        spawn_kill(writer);
        return;
    }
    free_event(&mirror->timer);
    stream_abort(&mirror->guest);
    if (mirror->writer)
        evbuffer_drain(mirror->writer->output, SIZE_MAX);
    stream_abort(&mirror->writer);
    event_base_loop(monitor->context.loop, EVLOOP_NONBLOCK);
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, *writer, 0);
    poll(&(struct pollfd){ .fd = process, .events = POLLIN }, 1, WRITER_END_MS);
    spawn_kill(writer);
    free(mirror);
}
