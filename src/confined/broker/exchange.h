/* One request or tunnel, from the gate to its server and back. It goes through steps:
 *   admit.c    the policy, the budgets and the monitor's review
 *   route.c    the address, the record, and a connection
 *   request.c  the request, written afresh, with the secret
 *   reply.c    the reply, scrubbed; and tunnels and WebSockets
 * or, from any of them, to refusal.c. */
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
    exchange_step *step;   /* it runs at each change, and again at once if it sets another */
    struct event *timer;
    bool timed_out;

    /* What was asked. A tunnel's or a fault's request has no method. */
    struct authority dest;
    bool secure;
    bool needs_tunnel;
    struct http_head request;
    char *path;

    /* What was decided. These are copies, because the policy may change. */
    struct report report;
    char *rule;
    char *secret;
    char *secret_header;
    bool is_private;
    bool is_by_wildcard;
    struct stream *report_stream; /* the report that the monitor has not answered yet */
    unsigned steps_reported;
    bool is_charged;
    uint64_t upload_reserved; /* charged, and not yet sent */

    /* The way there. */
    char *pool_key;
    bool is_mapped, is_proxied, is_reused;
    uint16_t dial_port;
    struct lookup *lookup;
    struct dial *dial;
    struct stream *server;

    /* What passes. */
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

/* Runs the steps that can be run. It may free the exchange. */
void exchange_advance(void *exchange);
void exchange_set_timer(struct exchange *exchange, unsigned milliseconds);
int exchange_answer(struct exchange *exchange, enum answer answer);
/* Tells a client that is waiting for it, once, to send its body. */
int exchange_ask_for_body(struct exchange *exchange);
/* Asks the monitor for these steps, and goes on with NEXT, which calls exchange_await_report. */
int exchange_report(struct exchange *exchange, unsigned steps, exchange_step *next);
/* 1 once the monitor has agreed. 0 while it has not, or if it refused: then the step has changed.
 */
int exchange_await_report(struct exchange *exchange);

/* Each has the reason recorded, and then given to the client if no reply has begun. */
int exchange_refuse(struct exchange *exchange, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
int exchange_fail(struct exchange *exchange, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
int exchange_refuse_fault(struct exchange *exchange, enum fault fault, const char *detail);

/* Counts the request, and as much of its upload as is known. 1, or as exchange_refuse. */
int budget_charge(struct exchange *exchange);
/* The same for LEN bytes that are about to be sent. */
int budget_spend(struct exchange *exchange, size_t len);
void budget_refund(struct exchange *exchange);

/* Sends on what there is of the request's body. It may change the step. */
int pass_upload(struct exchange *exchange);
/* Adds the proxy's credential, if it has one, to a head for it. */
int put_proxy_credential(const struct proxy *proxy, struct buf *head);

exchange_step admit, find_route, use_route, send_request, await_reply, open_tunnel, send_refusal;
