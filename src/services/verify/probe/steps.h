/* The steps: ordinary operations that the probe tries. Only the verifier decides the verdict. */
#pragma once

#include "lib/base/buf.h"
#include "services/verify/probe/protocol.h"

/* WORDS are the step's arguments. SEEN gets what was found, or why the step failed. */
typedef enum outcome step_function(char **words, struct buf *seen);

struct step {
    const char *name;
    size_t words; /* the minimum number of arguments */
    step_function *run;
    bool stays_alive; /* until input ends, so that the host can look for the process */
};

/* Takes the step that the command line names, or those that come on standard input, and gives the
 * exit code. STEPS ends with { 0 }. */
int steps_serve(const struct step *steps, int argc, char **argv);

/* These are also built for WASI. */
step_function step_hello, step_print, step_variable, step_clock, step_read, step_write, step_link;

step_function step_interfaces, step_reach, step_local, step_vsock, step_dial_proxy, step_send,
    step_receive;
step_function step_mount, step_kernel, step_search, step_run, step_type, step_git_object;

/* These put "WHAT: the text of errno" in SEEN. */
enum outcome step_refused(struct buf *seen, const char *what);
enum outcome step_broken(struct buf *seen, const char *what);
