/* Forking the two children of cordon-login, each of which then confines itself. Fork both before
 * the vault is opened, so that they inherit no key and no token. */
#pragma once

#include "lib/base/error.h"

#include <sys/types.h>

struct subprocess {
    pid_t pid;   /* 0 in the child itself */
    int channel; /* this process's end of a socket pair between parent and child */
};

/* Returns in both processes, as fork does. The child keeps only its channel and standard error, and
 * is killed when the parent ends. */
int subprocess_fork(struct subprocess *child, struct error *err);
/* Kills the child and waits for it. */
void subprocess_end(struct subprocess *child);
