/* Starting one command in the box, on pipes or on a terminal. */
#pragma once

#include "box/init.h"

#include <linux/capability.h>
#include <sys/ioctl.h>

/* The capability that init keeps, in its own user namespace, where it must repair terminals. */
#define TERMINAL_CAPABILITY CAP_TO_MASK(CAP_SYS_ADMIN)

struct command {
    unsigned terminal; /* TERMINAL_ bits */
    struct winsize size;
    const char *folder;
    struct strlist argv;
    struct strlist envp;
    const int *streams; /* three descriptors in place of new pipes, or NULL */
    /* Runs just before the program, in a child that shares the caller's memory; or NULL. */
    int (*prepare)(void *context);
    void *context;
};

/* One side of a command's standard streams. A pipe is -1 where the terminal replaces it. */
struct command_ends {
    int pipes[3];
    int terminal;
    /* The command's side of the terminal. If all closed it, the output would seem to end. */
    int held_open;
};

#define COMMAND_ENDS_INIT ((struct command_ends){ { -1, -1, -1 }, -1, -1 })

bool is_elf(const char *path);
void command_free(struct command *command);
void command_ends_close(struct command_ends *ends);

/* Call once, before any command: sets the signal mask and limits that commands inherit. */
void command_prepare_inheritance(void);
/* The command leads a new session. -ENOENT if there is no such program. The platform's `translate`
 * may replace COMMAND's argv. */
pid_t command_start(const struct platform *platform, struct command *command,
                    struct command_ends *ends, struct error *err);
void command_resize(const struct platform *platform, pid_t leader, int terminal,
                    const struct winsize *size);
/* Replaces TERMINFO_ENTRY in ENVP by a TERMINFO that leads to that entry. (terminfo.c) */
int command_install_terminfo(struct strlist *envp);
