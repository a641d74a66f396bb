/* Pid 1 of a box. It is not trusted: everything that it can do, the box is taken to be able to do.
 */
#pragma once

#include "lib/base/strlist.h"
#include "lib/link/control.h"
#include "lib/wire/link.h"

/* What differs, for init, between the tiers. */
struct platform {
    const char *name;
    int (*boot)(const struct platform *platform, struct error *err); /* may be NULL */
    /* An old gVisor's terminals have no working /dev/tty, and send no signal on a resize. */
    bool mends_terminals;
    bool lacks_line_kill; /* its terminals do not know Ctrl-U */
    /* Whether memory has run out, where the host cannot see that; or NULL. */
    bool (*ran_out)(void);
    /* The box's files are on a disk that the host does not read. */
    bool has_own_disk;
    /* Makes the command line that runs a command, where that is not itself a program; or NULL. */
    int (*translate)(const struct strlist *command, struct strlist *argv, struct error *err);
};

struct init {
    const struct platform *platform;
    struct event_base *loop;
    struct link *control;
    struct link *network;
};

int init_main(const char *platform_name);

/* The bits of enum self_check that hold for a command, bar CHECK_HOST_FILE_UNSEEN. */
unsigned init_self_check(void);
