/* A program that a run starts and talks to. No wait is endless, and each notices an interruption.
 */
#pragma once

#include "lib/base/child.h"
#include "services/verify/lab.h"

#include <sys/types.h>

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct command {
    const struct lab *lab;
    bool outside;              /* in the user's own namespaces, not the lab's */
    const char *folder;        /* to start in, or NULL */
    struct strlist argv;       /* the first is an absolute path */
    struct strmap environment; /* on top of the user's */
    int input;                 /* in place of a pipe, or -1 */
    int extra;                 /* becomes descriptor 3, or -1 */
    int terminal, screen;      /* the two ends of a terminal for all three streams, or -1 */
    /* Runs in the child, once it is in the lab. */
    int (*prepare)(const void *context, struct error *err);
    const void *context;
};

#define COMMAND_IN(the_lab)                                                      \
    {                                                                            \
        .lab = (the_lab), .input = -1, .extra = -1, .terminal = -1, .screen = -1 \
    }

void command_free(struct command *command);
int command_add(struct command *command, const char *const *words);

struct running {
    struct child child;
    int input;
    struct buf said; /* all of its output so far */
    size_t taken;    /* how much of that running_line has given */
};

#define RUNNING_INIT            \
    {                           \
        CHILD_INIT, .input = -1 \
    }

int command_start(const struct command *command, struct running *running, struct error *err);
/* The next line of its output, until the next call. -EPIPE if it ends first. */
int running_line(struct running *running, const char **line, struct error *err);
/* Ends its input, takes the rest of its output, and gives its exit code. */
int running_finish(struct running *running, struct error *err);
/* For one that has ended: fails with "WHAT exited N: the last of its standard error". */
int running_blame(const struct running *running, const char *what, struct error *err);
void running_free(struct running *running);

/* Runs a program that must succeed. OUT, which may be NULL, gets its output. */
int command_run(const struct command *command, struct buf *out, struct error *err);

/* The program NAME in the system's folders, as a new string, or NULL. PATH is not consulted. */
char *system_program(const char *name);
