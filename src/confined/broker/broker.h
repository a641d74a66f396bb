/* What all of the broker's exchanges share. */
#pragma once

#include "lib/policy/host.h"
#include "lib/policy/policy.h"
#include "lib/wire/worker.h"

#include <sys/queue.h>

struct proxy {
    struct authority dest; /* its host is "" if there is no proxy */
    char *credential;      /* in Base64, in locked memory; or NULL */
};

struct broker {
    struct worker worker;   /* must stay first: callbacks cast this member back to the broker */
    struct link *gate;      /* NULL until the first settings have come */
    struct link *inspector; /* the same; also NULL if no rule has a protocol */
    struct policy policy;
    struct strmap placeholders;
    struct proxy proxy;
    LIST_HEAD(exchanges, exchange) exchanges;
    uint64_t requests; /* these two count against the limits */
    uint64_t uploaded;
    uint64_t largest_count; /* of any one model request: its input and output */
    struct buf locked;      /* in locked memory, and never moved: for a head that holds a secret */
};

/* Applies the settings that the monitor sent. Only the first message sets the CAs and proxy. */
int settings_apply(struct broker *broker, struct reader *json, struct error *err);
/* Cuts each exchange with HOST and PORT that the policy now allows only with a grant, or denies;
 * and each exchange, with any host, that has lost the right to one of its tools. HOST may be NULL.
 */
void exchanges_revoke(struct broker *broker, const char *host, uint16_t port);
