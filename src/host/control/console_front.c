/* A shell waits for the process that it started, and a box dies with its monitor. So that the user
 * can detach, `cordon run` on a terminal forks: the child becomes the monitor, and the parent stays
 * in front of it for the shell, passing on signals and the exit code. */
#include "host/control/console.h"
#include "lib/base/spawn.h"

#include <sys/prctl.h>
#include <sys/wait.h>

static sigset_t hold_signals(void)
{
    sigset_t held = console_hold_signals();
    sigaddset(&held, SIGTSTP);
    sigaddset(&held, SIGCHLD);
    sigaddset(&held, SIGNAL_DETACHED);
    sigprocmask(SIG_BLOCK, &held, NULL);
    return held;
}

pid_t console_fork_front(void)
{
    hold_signals();
    pid_t front = getpid(), monitor = fork();
    /* In a session of its own, the monitor gets each signal once, and only from the front. */
    if (monitor == 0 &&
        (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != front || setsid() < 0))
        _exit(EXIT_FAILURE);
    return monitor < 0 ? last_errno() : monitor;
}

bool console_stay_in_front(pid_t monitor, int *exit_code)
{
    const sigset_t held = hold_signals();
    for (int status;;) {
        int number = sigwaitinfo(&held, NULL);
        if (number == SIGNAL_DETACHED)
            return false;
        if (number > 0 && number != SIGCHLD)
            kill(monitor, number);
        if (waitpid(monitor, &status, WNOHANG | WUNTRACED) != monitor)
            continue;
        if (!WIFSTOPPED(status)) {
            *exit_code = exit_code_of(status);
            return true;
        }
        raise(SIGSTOP);
        kill(monitor, SIGCONT);
    }
}
