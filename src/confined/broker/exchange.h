/* One request or tunnel, from the gate to its server and back. exchange.c reads it from the gate,
 * and runs its steps:
 *   admit.c    checks the policy, and asks the monitor to authorize the exchange
 *   route.c    checks the address (resolve.c), has the monitor record the exchange,
 *              and connects (pool.c, or dial.c and trust.c)
 *   request.c  writes the request afresh, with the secret (secrets.c)
 *   reply.c    scrubs the reply; also carries tunnels and WebSockets
 * Any step may go to refusal.c instead. budget.c counts what is sent against the limits. */
#pragma once

#include "confined/broker/broker.h"
#include "confined/broker/dial.h"
#include "confined/broker/secrets.h"
#include "lib/http/websocket.h"
#include "lib/link/egress.h"
#include "lib/wire/http_stream.h"

struct exchange;

/* Gives a negative errno to cut the exchange. */
typedef int exchange_step(struct exchange *exchange);

enum http_status {
    STATUS_PARTIAL_CONTENT = 206,
    STATUS_BAD_REQUEST = 400,
    STATUS_FORBIDDEN = 403,
    STATUS_HEADERS_TOO_LARGE = 431,
    STATUS_BAD_GATEWAY = 502,
    STATUS_GATEWAY_TIMEOUT = 504,
};

struct exchange {
    struct broker *broker;
    LIST_ENTRY(exchange) entry;
    struct stream *client; /* NULL once the exchange is over */
    exchange_step *step;   /* runs at each event; if it sets a new step, that runs at once */
    struct event *timer;
    bool timed_out;

    /* The request. For a tunnel or a fault, `request.method` is NULL. */
    struct authority dest;
    bool secure;
    bool needs_tunnel;
    struct http_head request;
    char *path;

    /* The decision. The strings are copies, because the policy may change. */
    struct report report;
    char *rule;
    char *secret;
    char *secret_header;
    bool is_private;
    bool is_by_wildcard;
    struct stream *report_stream; /* until the monitor has answered the report */
    exchange_step *after_report;
    unsigned steps_reported;
    bool is_charged;
    uint64_t upload_reserved; /* charged, and not yet sent; refunded when the exchange ends */

    /* The route to the server. */
    char *pool_key;
    bool is_mapped, is_proxied, is_reused;
    uint16_t dial_port;
    struct lookup *lookup;
    struct dial *dial;
    struct stream *server;

    /* The traffic. */
    struct secret_hold values;
    char *basic; /* the Basic form of the secret as it was sent, in locked memory */
    struct scrubber scrubber;
    struct websocket websocket;
    struct http_body upload, download;
    bool was_told_to_continue;
    bool has_answered;
    bool is_duplex; /* a tunnel, or a WebSocket */
    bool sends_chunks;
    bool keeps_server;

    /* For a refusal. */
    enum http_status status;
    char *reason;
    char *request_command;
};

extern const struct link_handler exchange_handlers[];

/* Runs steps until one must wait. This may free the exchange. */
void exchange_advance(void *exchange);
void exchange_set_timer(struct exchange *exchange, unsigned milliseconds);
int exchange_answer(struct exchange *exchange, enum answer answer);
/* Sends 100 Continue, at most once, to a client that waits for it. */
int exchange_ask_for_body(struct exchange *exchange);
/* Reports to the monitor, and waits. STEPS is a set of enum report_step. The exchange goes on with
 * NEXT if the monitor agrees, and with send_refusal if not. */
int exchange_report(struct exchange *exchange, unsigned steps, exchange_step *next);

/* These end the exchange: the monitor records the reason, and then the client gets it, unless a
 * reply has already begun. */
int exchange_refuse(struct exchange *exchange, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
int exchange_fail(struct exchange *exchange, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
int exchange_refuse_fault(struct exchange *exchange, enum fault fault, const char *detail);

/* Counts the request and the known part of its upload. Gives 1 if the limits allow them; otherwise
 * refuses the exchange and gives 0, or a negative errno. */
int budget_charge(struct exchange *exchange);
/* The same for LEN bytes that are about to be sent. */
int budget_spend(struct exchange *exchange, size_t len);

/* Sends as much of the request's body as has arrived. This may change the step. */
int pass_upload(struct exchange *exchange);
/* Adds the proxy's credential, if there is one, to a HEAD that is addressed to the proxy. */
int put_proxy_credential(const struct proxy *proxy, struct buf *head);

exchange_step admit, find_route, use_route, send_request, await_reply, open_tunnel, send_refusal;
