/* The user's own streams, in a run that is not in the background, and detaching from them.
 * host/control/console_front.c has the other half of a detach. */
#include "host/monitor/internal.h"
#include "host/monitor/viewers.h"

#include <fcntl.h>
#include <sys/prctl.h>

/* Whoever reads the caller's output would otherwise wait for the box. */
static int release_caller(void)
{
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (dup2(null, fd) < 0)
            return last_errno();
    /* Until the death signal is cleared, the parent can only be the front. */
    pid_t front = getppid();
    if (chdir("/") < 0 || prctl(PR_SET_PDEATHSIG, 0) < 0 || kill(front, SIGNAL_DETACHED) < 0)
        return last_errno();
    return 0;
}

static void on_detach(evutil_socket_t fd, short what, void *context)
{
    struct monitor *monitor = context;
    if (monitor->command_ended)
        return;
    viewers_remove(monitor->viewers, take_ptr(&monitor->own_viewer));
    /* A terminal that has stalled holds up the monitor here, and with it the box's limits. */
    bool is_paused = pause_begin(monitor, NULL) == 0;
    console_abandon(&monitor->console);
    if (is_paused)
        pause_end(monitor);
    monitor->has_console = false;
    monitor->run->in_background = true;
    struct error err;
    int result = release_caller();
    if (result < 0 && fail(&err, result, "cannot detach: %m"))
        monitor->context.stop_for(&monitor->context, &err);
}

int foreground_start(struct monitor *monitor, struct error *err)
{
    struct console *console = &monitor->console;
    unsigned terminal = monitor->run->command.terminal;
    monitor->has_console = true;
    TRY(console_open(console, err));
    console->can_detach = terminal & TERMINAL_OUTPUT;
    monitor->own_viewer = viewers_add(monitor->viewers, console->stdio, true);
    monitor->detach =
        event_new(monitor->context.loop, console->detached, EV_READ, on_detach, monitor);
    if (!monitor->own_viewer || !monitor->detach || event_add(monitor->detach, NULL) < 0)
        return fail_memory(err);
    return console_start(console, terminal, err);
}
