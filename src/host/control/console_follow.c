/* For `exec` and `attach`: passing signals and the window's size on to a job, until it ends. */
#include "host/control/console.h"

#include <poll.h>
#include <sys/signalfd.h>

static void pass_signal_on(const struct console *console, int signals, int connection)
{
    struct signalfd_siginfo signal;
    if (fd_read_exactly(signals, &signal, sizeof signal) < 0)
        return;
    struct winsize size = console_size();
    if (signal.ssi_signo == SIGWINCH)
        control_resize(connection, &size, NULL);
    else if (signal.ssi_signo == SIGHUP && console->can_detach)
        fd_write_all(console->detaching, "", 1);
    else if (signal.ssi_signo != SIGHUP || !ignores_hangups())
        control_signal(connection, (int)signal.ssi_signo, NULL);
}

sigset_t console_hold_signals(void)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGWINCH);
    for (const int *number = forwarded_signals; *number; number++)
        sigaddset(&wanted, *number);
    pthread_sigmask(SIG_BLOCK, &wanted, NULL);
    return wanted;
}

int console_follow(struct console *console, int connection, struct error *why)
{
    const sigset_t wanted = console_hold_signals();
    AUTO_CLOSE int signals = signalfd(-1, &wanted, SFD_CLOEXEC);
    struct pollfd waited[] = {
        { connection, POLLIN },
        { console->detached, POLLIN },
        { signals, POLLIN },
    };
    while (!waited[0].revents && !waited[1].revents)
        if (poll(waited, COUNT(waited), -1) > 0 && waited[2].revents)
            pass_signal_on(console, signals, connection);
    pthread_sigmask(SIG_UNBLOCK, &wanted, NULL);
    if (waited[0].revents)
        return control_await_exit(connection, why);
    error_set(why, -EINTR, "detached");
    return 0;
}
