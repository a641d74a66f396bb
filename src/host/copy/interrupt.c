#include "host/copy/interrupt.h"

static const int interrupts[] = { SIGINT, SIGTERM, SIGHUP, SIGPIPE };

/* An ignored signal is left alone, because a blocked one becomes pending even then. */
sigset_t interrupt_hold(void)
{
    sigset_t held, before;
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT(interrupts); i++) {
        struct sigaction action;
        if (sigaction(interrupts[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&held, interrupts[i]);
    }
    sigprocmask(SIG_BLOCK, &held, &before);
    return before;
}

bool interrupt_is_pending(void)
{
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < COUNT(interrupts); i++)
        if (sigismember(&pending, interrupts[i]) == 1)
            return true;
    return false;
}

void interrupt_release(const sigset_t *before)
{
    sigprocmask(SIG_SETMASK, before, NULL);
}
