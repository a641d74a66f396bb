/* Running a child process and collecting what it writes. lib/base/spawn.h does the starting. */
#pragma once

#include "lib/base/spawn.h"

struct child {
    pid_t pid; /* 0 once the child has been waited for */
    int exit_code;
    const char *path; /* of its program, for messages */
    int output;       /* a pipe from its standard output; -1 if there is none or it has ended */
    int errors;       /* a file that holds the end of its standard error, or -1 */
    int pidfd;
    bool leads_session;
    /* Set this to have child_poll notice the child's end while another process holds `output`. */
    bool may_share_output;
};

#define CHILD_INIT                              \
    {                                           \
        .output = -1, .errors = -1, .pidfd = -1 \
    }

enum capture {
    CAPTURE_OUTPUT = 1,
    CAPTURE_ERRORS = 2,
};

/* Kills a child that is still running. */
void child_free(struct child *child);
/* CAPTURE is a set of enum capture. Those streams replace the descriptors that HOW gives. */
int child_start(const struct spawn *how, unsigned capture, struct child *child, struct error *err);
/* Waits up to MILLISECONDS for the child to write or to end, and appends its output to OUT. Gives 1
 * if there was output, and 0 if not. */
int child_poll(struct child *child, struct buf *out, int milliseconds);
/* Waits until both the child and its output have ended, and gives its exit code. A TIMEOUT other
 * than 0, in milliseconds, can give -ETIMEDOUT. ACTIVITY, unless NULL, is shown as progress. */
int child_finish(struct child *child, struct buf *out, unsigned timeout, const char *activity,
                 struct error *err);
/* child_start and child_finish, capturing only standard output. */
int child_run(const struct spawn *how, struct buf *out, unsigned timeout, struct error *err);

#define LAST_WORDS_MAX 700

struct last_words {
    char text[LAST_WORDS_MAX + 1];
};

/* The end of the child's standard error, escaped so that it fits in one line of a message. */
struct last_words child_last_words(const struct child *child);
/* Where the last LAST_WORDS_MAX bytes of standard error start. */
off_t child_last_words_offset(const struct child *child);
