/* What `sudo` and the keeper's child say on SYSTEM_SUDO_SOCKET.
 *
 * The client sends one enum sudo_kind. SUDO_RUN comes with its three standard streams and its
 * folder, and is followed by a u32 length and: u32 uid, gid and umask, u8 TERMINAL_ bits, u16 rows
 * and columns, the folder to enter or "", argv, envp, and the groups up to the end. The server
 * sends a struct sudo_reply when the command has started, with its terminal if it has one, and
 * another when it has ended. In between, each byte from the client is a signal for the command. */
#pragma once

#include "box/system/system.h"

enum sudo_kind {
    SUDO_RUN = 'r',
    SUDO_KILL_ALL = 'k',
};

struct sudo_reply {
    int status; /* as waitpid gives it */
    struct error failure;
};

struct sudo_options {
    const char *user, *group, *folder;
    bool keeps_environment, sets_home, is_login, is_shell, in_background, runs_nothing, lists;
    struct strlist kept;     /* the names of --preserve-env=LIST */
    struct strlist settings; /* NAME=VALUE */
};

/* sudo_server.c. */
void sudo_serve(const struct platform *platform, int client);

/* sudo.c. */
int sudo_main(int argc, char **argv);

/* sudo_environment.c. */
int sudo_environment(const struct sudo_options *options, const struct account *target,
                     const struct strlist *argv, struct strlist *envp);

/* sudo_relay.c. The streams that are to be a terminal of the command's own, as TERMINAL_ bits. */
unsigned sudo_terminal_streams(void);
/* Holds the signals that sudo_relay passes on. */
void sudo_hold_signals(void);
/* Passes on signals, and keys and output if TERMINAL is not -1, until SERVER has more to say. */
void sudo_relay(int server, int terminal);
