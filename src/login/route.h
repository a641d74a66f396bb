/* The way to a token endpoint, by the policy's `hosts`, `proxy` and `ca`. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"
#include "store/login.h"

#include <netdb.h>

#define ROUTE_TIME_LIMIT_S 10

struct route {
    struct buf message; /* what the next three were read from */
    const char *host;   /* the endpoint's, or what `hosts` puts in its place */
    uint16_t port;
    const char *proxy; /* a URL, or "" */
    /* What is dialled: the proxy if there is one. */
    char first_host[NI_MAXHOST];
    char first_port[NI_MAXSERV];
    struct buf roots; /* the system's and the policy's, in PEM */
};

void route_free(struct route *route);
/* Reads what login_renew wrote. */
int route_read(int fd, const struct login_provider *provider, struct route *route,
               struct error *err);
/* Gives a socket that is connected to the endpoint, or to the proxy. */
int route_connect(const struct route *route, struct error *err);
