/* The lab is the test environment of one run: scratch folders, a network namespace, and the
 * processes that the run starts. All of it is removed when the run ends. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strlist.h"

#include <netinet/in.h>

struct lab {
    const char *path;            /* the scratch folder */
    char *lent;                  /* a subfolder that boxes may read */
    char *probe;                 /* a copy of cordon-probe, in `lent` */
    struct strlist temp_folders; /* removed by lab_close */

    int users;   /* the user namespace that owns the network, or -1 for root's */
    int network; /* or -1 if none could be made */
    struct error why_no_network;
    /* The address of the lab's interface that is not loopback. */
    struct in_addr address;
    bool address_is_hosts; /* the host has this address too */
};

#define LAB_INIT                   \
    {                              \
        .users = -1, .network = -1 \
    }

/* Forks, and returns only in the child; the parent waits and exits. The run then has no unrelated
 * children, and can clean up if the parent is killed. No scratch folder is made in AVOID. */
int lab_open(struct lab *lab, const struct strlist *avoid, struct error *err);
void lab_close(struct lab *lab);
/* -EINTR once the user has asked to stop. */
int lab_check_interrupt(struct error *err);
/* Lets programs start again after an interrupt, for cleaning up. */
void lab_forget_interrupt(void);

/* A new folder in PARENT, removed with the lab. The lab owns the string. */
const char *lab_folder_in(struct lab *lab, const char *parent);

struct token {
    char text[16];
};

/* A random word that cannot be guessed. */
struct token token_new(void);

/* If no namespace can be made, the lab uses the host's network. */
void lab_network_open(struct lab *lab);
/* For a child: enters the lab's network, with a mount namespace of its own. */
int lab_enter(const struct lab *lab, struct error *err);
/* A socket that belongs to the lab's network. */
int lab_socket(const struct lab *lab, int family, int type, struct error *err);
