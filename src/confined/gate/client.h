/* One connection from the box, as a state machine whose steps are in these files:
 *   opening.c   chooses between a tunnel, TLS and plain HTTP
 *   requests.c  passes its HTTP requests to the broker, and the replies back
 *   loopback.c  returns a connection for a loopback address to the box */
#pragma once

#include "lib/link/egress.h"
#include "lib/policy/host.h"
#include "lib/wire/http_stream.h"
#include "lib/wire/link.h"

/* Seconds without a byte, after which a connection is closed. */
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
    client_step *step; /* runs at each event; if it sets a new step, that runs at once */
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
/* Opens an exchange about DEST, and aborts the previous one. MORE holds the fields of TYPE. */
int client_ask(struct client *client, enum exchange_type type, const struct authority *dest,
               bool secure, const struct buf *more);
/* Reads the broker's answer into `answer`, if it has come. Fails if no answer can come. */
int client_await(struct client *client);
/* Asks the broker to record a fault and to write the reply. */
int client_refuse(struct client *client, const struct authority *dest, enum fault fault,
                  const char *detail);

/* Answers a CONNECT, or passes any other request to the broker. */
int route_request(struct client *client, struct http_head *head);
/* Writes the 200 that answers a CONNECT. */
int accept_connect(struct client *client);
/* True if a request to the proxy is for a loopback address, which is then stored in DEST. */
bool names_loopback(const struct http_head *head, struct authority *dest);
/* Asks init to connect to DEST inside the box. Takes HEAD's storage. */
int try_server_in_box(struct client *client, struct http_head *head, const struct authority *dest);

client_step ask_for_tunnel, refuse_http2, read_request, pass_reply, join_streams, hang_up;
