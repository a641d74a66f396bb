/* How to reach a token endpoint, according to the policy's `hosts`, `proxy` and `ca`. */
#pragma once

#include "host/vault/login.h"
#include "lib/base/error.h"
#include "lib/base/strlist.h"

struct route {
    const char *dial_host; /* the endpoint or the proxy, or what `hosts` puts in its place */
    uint16_t dial_port;
    const char *proxy;   /* a URL, or "" */
    uint16_t named_port; /* the port in the URL of the proxy, or else of the endpoint */
    struct buf roots;    /* the CA certificates of the system and the policy, in PEM */
    struct buf message;  /* the strings above point into this buffer */
};

void route_free(struct route *route);
/* Reads what login_renew wrote to FD, and the CA files that it names. */
int route_read(int fd, struct route *route, struct error *err);
