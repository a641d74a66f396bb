/* Init's listening sockets. Each connection becomes a stream on one of the two links. */
#pragma once

#include "box/init.h"

#include <netinet/in.h>

struct listener;

/* The HTTP proxy and the socket for `cordon request`. */
int listeners_start(struct init *init, struct error *err);
int listen_for_service(struct init *init, uint16_t port, struct error *err);
/* For clients that dial HOST themselves, at the ADDRESS (in host order) that the DNS stub gave
 * them. NULL on failure. */
struct listener *listen_as_host(struct init *init, const char *host, in_addr_t address,
                                uint16_t port);
void listener_free(struct listener *listener);

int listeners_on_published(void *init, struct stream **stream, struct reader *fields);
int listeners_on_loopback(void *init, struct stream **stream, struct reader *fields);
