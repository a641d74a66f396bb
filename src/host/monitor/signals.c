/* Signals to `cordon run` are meant for the command. But the command is not trusted to heed them,
 * so the monitor itself ends the box after SIGTERM, SIGHUP or a repeated SIGINT. */
#include "host/monitor/internal.h"
#include "lib/base/units.h"

#include <signal.h>

#define TERMINATION_GRACE_MS 10000
#define INSISTENT_COUNT 3
#define INSISTENT_WITHIN_MS 2000

static struct event *watched[NSIG];

static bool user_insists(void)
{
    static uint64_t first;
    static unsigned count;
    uint64_t now = monotonic_milliseconds();
    if (count == 0 || now - first > INSISTENT_WITHIN_MS) {
        first = now;
        count = 0;
    }
    return ++count >= INSISTENT_COUNT;
}

static void on_forwarded(evutil_socket_t number, short what, void *context)
{
    struct monitor *monitor = context;
    bool terminates = number == SIGTERM || number == SIGHUP;
    if (!monitor->has_started || monitor->command_ended || monitor->run->box.is_throwaway ||
        (number == SIGINT && user_insists())) {
        /* One more Ctrl-C must not kill the monitor before the end is on record. */
        sigset_t interrupt;
        sigemptyset(&interrupt);
        sigaddset(&interrupt, SIGINT);
        pthread_sigmask(SIG_BLOCK, &interrupt, NULL);
        monitor_end(monitor, 128 + number, NULL, 0, 0);
    } else {
        monitor_end(monitor, NO_EXIT_CODE, NULL, number,
                    terminates ? TERMINATION_GRACE_MS : NO_DEADLINE);
    }
}

static void on_resize(evutil_socket_t number, short what, void *context)
{
    struct monitor *monitor = context;
    monitor->run->command.size = console_size();
    job_resize(monitor, MAIN_JOB, &monitor->run->command.size);
}

/* A box must not run on while its monitor, which enforces its limits, is suspended. */
static void on_suspend(evutil_socket_t number, short what, void *context)
{
    if (pause_begin(context, NULL) < 0)
        return;
    raise(SIGSTOP);
    pause_end(context);
}

static int watch(struct monitor *monitor, int number, event_callback_fn on_signal,
                 struct error *err)
{
    /* As under nohup: what the caller ignores stays ignored. Shells do that to SIGINT for every job
     * in the background, though, and a `kill -INT` should still arrive. */
    if (number == SIGHUP && ignores_hangups())
        return 0;
    watched[number] = evsignal_new(monitor->context.loop, number, on_signal, monitor);
    return watched[number] && event_add(watched[number], NULL) == 0 ? 0 : fail_memory(err);
}

int signals_watch(struct monitor *monitor, struct error *err)
{
    for (const int *number = forwarded_signals; *number; number++)
        TRY(watch(monitor, *number, on_forwarded, err));
    TRY(watch(monitor, SIGWINCH, on_resize, err));
    TRY(watch(monitor, SIGTSTP, on_suspend, err));
    /* The launch has held them back until now. */
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    return 0;
}

void signals_unwatch(void)
{
    for (int number = 1; number < NSIG; number++)
        free_event(&watched[number]);
}
