/* Listening and dialling, for the event loop. Every socket is non-blocking. */
#pragma once

#include <event2/event.h>
#include <netinet/in.h>

/* ADDRESS is in host order. */
struct sockaddr_in socket_address(in_addr_t address, uint16_t port);
/* These give a descriptor, or a negative errno. */
int socket_listen(const void *address, socklen_t len);
int socket_listen_at(in_addr_t address, uint16_t port);
/* Binds a free port, and sets *PORT to it. It does not listen, so socket_listen_at can. */
int socket_reserve(in_addr_t address, uint16_t *port);
/* Does not wait: a refusal shows later, as a cut. */
int socket_dial(const void *address, socklen_t len);

struct acceptor;

/* Takes LISTENING, even when it fails. ON_CONNECTION takes each new descriptor. */
struct acceptor *acceptor_new(struct event_base *loop, int listening,
                              void (*on_connection)(void *owner, int fd), void *owner);
void acceptor_free(struct acceptor **acceptor);
