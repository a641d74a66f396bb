/* Running a command in a box that is already running, or joining its main command. */
#pragma once

#include "host/control/control.h"

#include <sys/ioctl.h>

struct job_request {
    unsigned terminal; /* TERMINAL_ bits, from lib/link/control.h */
    struct winsize size;
    const char *folder; /* NULL or "" for the workspace */
    struct strlist argv;
    struct strlist env; /* "NAME=VALUE", on top of the box's environment */
};

void job_request_free(struct job_request *request);
/* The fields of CONTROL_JOB that follow the job's number. The result points into the reader's
 * bytes. */
int buf_put_job_request(struct buf *out, const struct job_request *request);
int reader_job_request(struct reader *reader, struct job_request *request);

/* STDIO are pipes or sockets for the three standard streams. These give a connection on which the
 * calls below work. If it is closed early, a command from control_exec gets SIGHUP. */
int control_exec(const struct box *box, const struct job_request *request, const int stdio[3],
                 struct error *err);
/* *TERMINAL gets the main command's TERMINAL_ bits. */
int control_attach(const struct box *box, const int stdio[3], unsigned *terminal,
                   struct error *err);

int control_signal(int connection, int number, struct error *err);
int control_resize(int connection, const struct winsize *size, struct error *err);
/* Gives the exit code. If Cordon chose it, WHY says why; otherwise WHY's text is empty. Output may
 * still be arriving: read the pipes to their end. */
int control_await_exit(int connection, struct error *why);
/* Call this once the pipes have ended. It gives EXIT_CODE, unless the monitor has corrected a
 * success whose output it had to cut off. */
int control_confirm_exit(int connection, int exit_code, struct error *why);
/* As control_await_exit, for the box itself, which may have stopped already. */
int control_wait(const struct state *state, const struct box *box, struct error *why);
