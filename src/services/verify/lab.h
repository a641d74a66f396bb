/* Where one run of `verify` or `matrix` happens: a scratch folder, a network namespace, and the
 * processes that it starts. All of it is gone when the run ends. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strlist.h"

#include <netinet/in.h>

struct lab {
    char *path;            /* the scratch folder */
    char *lent;            /* a folder in it that boxes may read */
    char *probe;           /* a copy of cordon-probe, in that folder */
    struct strlist litter; /* what was made, to be removed at the end */

    int users;   /* the user namespace that owns the network, or -1 for root's */
    int network; /* or -1 if none could be made */
    struct error why_no_network;
    /* Of an interface other than loopback, in that network. */
    struct in_addr address;
    bool address_is_hosts; /* the host has the same one */

    bool emulates; /* boxes on the VM tiers get --emulate */
};

#define LAB_INIT                   \
    {                              \
        .users = -1, .network = -1 \
    }

/* Goes on in a child, for which the caller's process waits: the run then has no children but its
 * own, and can clear up even if that process is killed. The scratch folder lies in none of AVOID.
 */
int lab_open(struct lab *lab, const struct strlist *avoid, struct error *err);
void lab_close(struct lab *lab);
/* -EINTR once the user has asked to stop. */
int lab_check_interrupt(struct error *err);
/* So that programs can be run again, to clear up. */
void lab_forget_interrupt(void);

/* A new folder in PARENT, removed with the lab. The string is the lab's. */
const char *lab_folder_in(struct lab *lab, const char *parent);

struct token {
    char text[16];
};

/* A word that nothing could have guessed. */
struct token token_new(void);

/* Having no namespace is no failure: the host's network then serves. */
void lab_network_open(struct lab *lab);
/* For a child: enters the lab's network, with a mount namespace of its own. */
int lab_enter(const struct lab *lab, struct error *err);
/* A socket that belongs to the lab's network. */
int lab_socket(const struct lab *lab, int family, int type, struct error *err);
