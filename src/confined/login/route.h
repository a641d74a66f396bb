/* The way to a token endpoint, by the policy's `hosts`, `proxy` and `ca`. */
#pragma once

#include "host/vault/login.h"
#include "lib/base/error.h"
#include "lib/base/strlist.h"

#define ROUTE_TIME_LIMIT_S 10

struct route {
    const char *dial_host; /* the endpoint or the proxy, or what `hosts` puts in its place */
    uint16_t dial_port;
    const char *proxy;   /* a URL, or "" */
    uint16_t named_port; /* what its URL says, whichever is dialled */
    struct buf roots;    /* the system's and the policy's, in PEM */
    struct buf message;  /* the strings point into it */
};

void route_free(struct route *route);
/* Reads what login_renew wrote. */
int route_read(int fd, struct route *route, struct error *err);
/* Gives a socket that is connected to the endpoint, or to the proxy. */
int route_connect(const struct route *route, struct error *err);
