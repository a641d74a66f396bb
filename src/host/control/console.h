/* The user's side of a job: this process's standard streams, and its terminal.
 *
 * Those descriptors are shared with other programs, so they may not be made non-blocking, and they
 * may be plain files. So a thread for each copies to or from a pipe, and the monitor has the other
 * ends. */
#pragma once

#include "host/control/job.h"
#include "host/control/terminal_filter.h"

#include <pthread.h>
#include <signal.h>

/* The signals that a job gets when they are sent to the `cordon` that runs it. Ends with 0. */
extern const int forwarded_signals[];
/* True if SIGHUP was ignored when this process started, as under nohup. */
bool ignores_hangups(void);

struct console_pump {
    struct console *console;
    int standard; /* 0, 1 or 2 */
    int pipe;
    pthread_t thread;
    bool running;
    int failure; /* of a write to the standard stream */
};

struct console {
    int stdio[3];    /* for the monitor; console_start closes these copies */
    bool can_detach; /* Ctrl-P Ctrl-Q, or a hang-up, makes `detached` readable */
    int detached;
    bool has_drawn; /* once it is closed: the job sent the terminal more than text */

    struct console_pump pumps[3];
    _Atomic bool is_abandoned;
    int closing[2];
    int detaching;
    /* A process that puts the terminal back even if this one is killed, and what it needs for that.
     */
    pid_t guard;
    int guard_pipe;
    struct terminal_filter *filters;
};

/* True if standard input and output are a terminal, and this process is in its foreground. */
bool console_owns_terminal(void);
/* Sets the terminal bits, the size and TERM that a job on this process's streams should have. */
void console_describe(struct job_request *request);
/* Gives the job a terminal, whatever this process has. ERRORS is TERMINAL_ERRORS or 0. */
void console_describe_terminal(struct job_request *request, unsigned errors);
struct winsize console_size(void);

/* Makes the pipes. Nothing is read or written yet. Even after a failure, close it, once. */
int console_open(struct console *console, struct error *err);
/* Starts copying. With TERMINAL_OUTPUT in TERMINAL, the user's terminal becomes raw. */
int console_start(struct console *console, unsigned terminal, struct error *err);
/* True if the output pipes end, and are copied, within about a second. */
bool console_drains_soon(struct console *console);
/* Waits until the output pipes have ended and been copied, and restores the terminal. */
void console_close(struct console *console);
/* As console_close, but drops the output that has not been copied yet. */
void console_abandon(struct console *console);
/* After console_close: fails if a file did not take all of the output, which the command cannot
 * know. */
int console_check_output(const struct console *console, struct error *err);

/* Blocks the signals that console_follow passes on, and gives their set. Call it before
 * console_start, since whoever has seen the job's output may signal it at once. */
sigset_t console_hold_signals(void);
/* Passes signals and sizes on to the job until it ends, and gives control_await_exit's result; or
 * 0, with -EINTR in WHY, if the user detaches. */
int console_follow(struct console *console, int connection, struct error *why);

/* From the monitor to the process in front of it: the user has detached. */
#define SIGNAL_DETACHED SIGRTMIN
/* As fork. The child dies with its parent until it detaches. */
pid_t console_fork_front(void);
/* For the parent. Gives true when MONITOR has ended, and false when it has detached. */
bool console_stay_in_front(pid_t monitor, int *exit_code);
