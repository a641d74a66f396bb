/* One connection from the box. It goes through steps: opening.c finds out where it leads and what
 * it speaks, and requests.c carries its HTTP. loopback.c takes those that stay in the box. */
#pragma once

#include "lib/link/egress.h"
#include "lib/policy/host.h"
#include "lib/wire/http_stream.h"
#include "lib/wire/link.h"

/* Seconds without a byte, after which a connection is given up. */
#define TIMEOUT_UNLISTED 5
#define TIMEOUT_OPENING 60
#define TIMEOUT_IDLE 300
#define TIMEOUT_REPLY 3600

struct client;

struct gate_links {
    struct link *broker;
    struct link *box;
};

/* Gives a negative errno to cut the connection. */
typedef int client_step(struct client *client);

struct client {
    const struct gate_links *links;
    struct stream *stream;
    struct stream *exchange;
    client_step *step; /* it runs at each change, and again at once if it sets another */
    struct event *timer;
    unsigned timeout;
    bool timed_out;

    struct authority dest; /* its host is "" for a proxy's client that has sent no CONNECT */
    bool is_tls;
    bool sni_differs;
    enum answer answer; /* on `exchange` */
    struct http_body body;
    struct http_head *held; /* a request that waits while init looks for its server */
};

/* Takes STREAM. HOST is NULL if the client speaks to a proxy. */
void client_start(const struct gate_links *links, struct stream *stream, const char *host,
                  uint16_t port);
/* Opens an exchange about PLACE in place of the last. MORE are the fields of its type. */
int client_ask(struct client *client, enum exchange_type type, const struct authority *dest,
               bool secure, const struct buf *more);
/* Takes the broker's answer, if it has come. Fails if it never will. */
int client_await(struct client *client);
/* Has the broker record a fault and word the reply. */
int client_refuse(struct client *client, const struct authority *dest, enum fault fault,
                  const char *detail);

/* Answers a CONNECT, or passes any other request to the broker. */
int route_request(struct client *client, struct http_head *head);
/* Writes the 200 that answers a CONNECT. */
int accept_connect(struct client *client);
/* True if a request to the proxy is for a loopback address, which is then in PLACE. */
bool names_loopback(const struct http_head *head, struct authority *dest);
/* Takes what HEAD holds. */
int try_server_in_box(struct client *client, struct http_head *head, const struct authority *dest);

client_step ask_for_tunnel, refuse_http2, read_request, pass_reply, join_streams, hang_up;
