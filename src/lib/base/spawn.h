/* Starting programs. A child gets exactly the descriptors and environment that it is given, no
 * blocked or ignored signal, and is never looked up in PATH. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

#include <sys/types.h>

#define SPAWN_FDS_MAX 16

struct spawn {
    const char *path;  /* absolute; NULL if argv[0] names one of the programs beside this one */
    char *const *argv; /* ends with NULL */
    char *const *envp; /* NULL for an empty environment */
    const int *fds;    /* fds[N] becomes descriptor N; -1, or a missing 0 to 2, is /dev/null */
    size_t fd_count;
    bool own_session;     /* out of reach of the terminal and its signals */
    bool outlives_parent; /* otherwise it is killed when the spawning thread ends */
    /* Confines the child just before exec, while the parent's descriptors are still open. */
    int (*prepare)(void *context, struct error *err);
    void *context;
};

/* Gives the pid once the program has been executed. */
pid_t spawn(const struct spawn *how, struct error *err);
/* Waits, and gives the exit code as a shell would: 128 + N for signal N. */
int spawn_wait(pid_t pid);
/* Kills *PID if it is above 0, waits for it, and sets it to 0. */
void spawn_kill(pid_t *pid);
int exit_code_of(int wait_status);

/* For a forked child: default handling of every signal, and none blocked. */
void signals_reset(void);
/* After fork: makes FDS[N] descriptor N, and closes all others but *KEEP, which may move. */
int fds_arrange(const int *fds, size_t count, int *keep);

/* The path of a program or data file that lies beside this executable, as a new string. */
char *installed_path(const char *name, struct error *err);
