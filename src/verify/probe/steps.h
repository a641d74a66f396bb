/* The ordinary operations that the probe tries. It judges nothing: the verifier does. */
#pragma once

#include "base/buf.h"
#include "verify/probe/protocol.h"

/* WORDS are the step's arguments. SEEN gets what was found, or why the step failed. */
typedef enum outcome step_function(char **words, struct buf *seen);

step_function step_interfaces, step_reach, step_local, step_vsock, step_dial_proxy, step_send,
    step_receive;
step_function step_read, step_write, step_link, step_mount, step_kernel, step_search, step_variable,
    step_run, step_print, step_type;

/* These put "WHAT: the text of errno" in SEEN. */
enum outcome step_refused(struct buf *seen, const char *what);
enum outcome step_broken(struct buf *seen, const char *what);
