/* Pid 1 of a box. Init is not trusted: assume that the box can do all that init can do. */
#pragma once

#include "lib/base/strlist.h"
#include "lib/link/control.h"
#include "lib/wire/link.h"

/* What differs, for init, between the tiers. */
struct platform {
    const char *name;
    int (*boot)(const struct platform *platform, struct error *err); /* may be NULL */
    /* An old gVisor's terminals have no working /dev/tty, and send no signal on a resize. */
    bool repairs_terminals;
    bool lacks_line_kill; /* its terminals do not know Ctrl-U */
    /* The box's user is the kernel's uid 0, which a user namespace shows as BOX_UID. */
    bool user_is_root;
    /* Whether memory has run out, where the host cannot see that; or NULL. */
    bool (*ran_out)(void);
    /* The box's files are on a disk that the host does not read. */
    bool has_own_disk;
    /* Where a command is not a Linux program, replaces ARGV by one that runs it; or NULL. */
    int (*translate)(struct strlist *argv, struct error *err);
};

struct init {
    const struct platform *platform;
    struct event_base *loop;
    struct link *control;
    struct link *network;
};

int init_main(const char *platform_name);

/* The enum self_check bits that pass for a command, except CHECK_HOST_FILE_UNSEEN. */
unsigned init_self_check(void);
