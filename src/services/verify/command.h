/* Starts programs in the lab and talks to them. Every wait has a timeout and can be interrupted. */
#pragma once

#include "lib/base/child.h"
#include "services/verify/lab.h"

#define COMMAND_TIMEOUT_MS 90000
#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct command {
    const struct lab *lab;
    bool outside;              /* run in the user's own namespaces, not the lab's */
    const char *folder;        /* the working folder, or NULL */
    struct strlist argv;       /* the first is an absolute path */
    struct strmap environment; /* added to the user's variables */
    int input;                 /* standard input; -1 for a pipe */
    int extra;                 /* becomes descriptor 3, or -1 */
    int terminal, screen;      /* the two ends of a terminal for all three streams, or -1 */
    /* Runs in the child, after it has entered the lab. */
    int (*prepare)(const void *context, struct error *err);
    const void *context;
};

#define COMMAND_IN(the_lab)                                                      \
    {                                                                            \
        .lab = (the_lab), .input = -1, .extra = -1, .terminal = -1, .screen = -1 \
    }

void command_free(struct command *command);
int add_words(struct strlist *list, const char *const *words);

struct running {
    struct child child;
    int input;
    struct buf output; /* everything written so far */
    size_t taken;      /* bytes that running_line has returned */
};

#define AUTO_RUNNING AUTO(running_free)
#define RUNNING_INIT            \
    {                           \
        CHILD_INIT, .input = -1 \
    }

int command_start(const struct command *command, struct running *running, struct error *err);
/* The next line of output, valid until the next call. -EPIPE if the program ends first. */
int running_line(struct running *running, const char **line, struct error *err);
/* Closes the program's input, reads the rest of its output, and returns its exit code. */
int running_finish(struct running *running, struct error *err);
/* For a program that has ended: fails with "WHAT exited N: the end of its standard error". */
int running_fail(const struct running *running, const char *what, struct error *err);
void running_free(struct running *running);

/* Runs a program that must succeed. OUT, which may be NULL, gets its output. */
int command_run(const struct command *command, struct buf *out, struct error *err);
/* As command_run, but accepts an exit code up to TOLERATED. NAME is for the error message. */
int command_run_as(const struct command *command, const char *name, int tolerated, struct buf *out,
                   struct error *err);

/* The program NAME in the system's folders, as a new string, or NULL. PATH is not consulted. */
char *system_program(const char *name);
