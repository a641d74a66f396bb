/* Resolves names in threads, so that a slow name server delays nothing else. */
#pragma once

#include "lib/base/error.h"
#include "lib/policy/address.h"
#include "lib/policy/host.h"

#include <event2/event.h>
#include <sys/queue.h>

#define ADDRESSES_MAX 16

struct lookup {
    /* The rest means nothing until this is set. */
    bool done;
    const char *failure; /* or NULL */
    struct address addresses[ADDRESSES_MAX];
    bool is_own[ADDRESSES_MAX]; /* an interface of this machine has it */
    size_t count;

    char host[HOST_MAX + 1];
    void (*on_done)(void *owner);
    void *owner;
    bool waits_for_thread;
    TAILQ_ENTRY(lookup) entry;
};

/* True if an interface of this machine has ADDRESS now, or if the interfaces cannot be listed. */
bool address_is_own(const struct address *address);

int resolver_start(struct event_base *loop, struct error *err);
/* ON_DONE runs from the loop. */
struct lookup *lookup_start(const char *host, void (*on_done)(void *owner), void *owner);
/* Safe while the look-up is running. Sets *LOOKUP, which may be NULL, to NULL. */
void lookup_free(struct lookup **lookup);
