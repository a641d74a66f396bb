/* One request or tunnel, from the gate to its server and back. exchange.c reads it from the gate,
 * and runs its steps:
 *   admit.c            checks the policy, and asks the monitor to authorize the exchange
 *     inspect_request.c  has the inspector read a body that a protocol knows (body.c holds it)
 *     describe.c         reads the start of any other body that a person may be asked about
 *     charge.c           has a model request wait for the box's budget of tokens
 *   route.c            checks the address (resolve.c), has the monitor record the exchange,
 *                      and connects (pool.c, or dial.c and trust.c)
 *   request.c          writes the request afresh, with the secret (secrets.c)
 *   reply.c            scrubs the reply; also carries tunnels and WebSockets
 *     inspect_reply.c    passes a model's or an MCP server's reply through the inspector
 *     messages.c         treats each message of a WebSocket to a model as a request
 * Any step may go to refusal.c (and error_body.c) instead. limits.c counts what is sent. */
#pragma once

#include "confined/broker/broker.h"
#include "confined/broker/dial.h"
#include "confined/broker/secrets.h"
#include "lib/http/websocket.h"
#include "lib/link/inspector.h"
#include "lib/policy/facts.h"
#include "lib/policy/inspection.h"
#include "lib/wire/http_stream.h"

struct exchange;

/* Gives a negative errno to cut the exchange. */
typedef int exchange_step(struct exchange *exchange);

enum http_status {
    STATUS_PARTIAL_CONTENT = 206,
    STATUS_BAD_REQUEST = 400,
    STATUS_FORBIDDEN = 403,
    STATUS_CONTENT_TOO_LARGE = 413,
    STATUS_TOO_MANY_REQUESTS = 429,
    STATUS_HEADERS_TOO_LARGE = 431,
    STATUS_BAD_GATEWAY = 502,
    STATUS_GATEWAY_TIMEOUT = 504,
};

/* A model request's tokens, from when it asks for the budget until its answer is over. */
struct charge {
    struct stream *stream; /* to the monitor; NULL for a request that is not billed */
    exchange_step *after_admission;
    uint64_t input_bytes, output_most; /* these three as in the request's facts */
    bool has_hidden_input;
    bool is_sent;         /* the server may act on it; if not, it costs nothing */
    bool was_interrupted; /* another message of the WebSocket has been sent after it */
    enum usage_state state;
    struct token_count reported;
    struct event *drain_timer; /* once the client has gone */
};

/* The frame that a WebSocket's client is sending. */
struct client_frame {
    bool is_in_message, is_in_payload, is_last;
    uint8_t mask[WEBSOCKET_MASK_SIZE];
    uint64_t len, taken;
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
    struct evbuffer *body; /* what is held of the body, or of a WebSocket's message; or NULL */
    bool holds_whole_body;
    bool has_held_much; /* so its memory is given back to the system afterwards */
    struct buf preview;

    /* What the inspector reads. */
    struct inspection inspection;
    struct stream *facts_stream;
    struct facts facts;
    struct charge charge;
    struct stream *reply_stream; /* NULL if the reply goes straight to the client */
    size_t record_left;          /* of the content record that is being passed from there */
    struct client_frame frame;
    bool may_get_stray_error; /* about an interruption, and so not about the request in flight */

    /* The decision. The strings are copies, because the policy may change. */
    struct report report;
    char *rule;
    char *secret;
    char *secret_header;
    bool asks;
    bool is_private;
    bool is_by_wildcard;
    struct stream *report_stream; /* until the monitor has answered the report */
    exchange_step *after_report;
    unsigned steps_reported;
    bool is_counted;
    uint64_t upload_reserved; /* counted, and not yet sent; refunded when the exchange ends */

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
    bool was_cut_short; /* the server broke off its reply */

    /* For a refusal. */
    enum http_status status;
    char *reason;
    char *request_command;
};

extern const struct link_handler exchange_handlers[];

/* Runs steps until one must wait. This may free the exchange. */
void exchange_advance(void *exchange);
void exchange_free(struct exchange **exchange);
struct question exchange_question(const struct exchange *exchange);
void exchange_set_timer(struct exchange *exchange, unsigned milliseconds);
int exchange_answer(struct exchange *exchange, enum answer answer);
/* Sends 100 Continue, at most once, to a client that waits for it. */
int exchange_ask_for_body(struct exchange *exchange);
/* Reports to the monitor, and waits. STEPS is a set of enum report_step. The exchange goes on with
 * NEXT if the monitor agrees, and with send_refusal if not. */
int exchange_report(struct exchange *exchange, unsigned steps, exchange_step *next);

/* These end the exchange: the monitor records the reason, and then the client gets it, unless a
 * reply has already begun. */
#define exchange_refuse(exchange, ...) exchange_refuse_as(exchange, STATUS_FORBIDDEN, __VA_ARGS__)
int exchange_refuse_as(struct exchange *exchange, enum http_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
int exchange_fail(struct exchange *exchange, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
int exchange_refuse_fault(struct exchange *exchange, enum fault fault, const char *detail);
/* The status line and the fields that describe the body. */
int put_error_head(const struct exchange *exchange, struct buf *head);
int put_error_body(const struct exchange *exchange, struct buf *body);

/* Counts the request and the known part of its upload. Gives 1 if the limits allow them; otherwise
 * refuses the exchange and gives 0, or a negative errno. */
int limits_count(struct exchange *exchange);
/* The same for the WebSocket's message that is held. */
int limits_count_message(struct exchange *exchange);
/* The same for LEN bytes that are about to be sent. */
int limits_spend(struct exchange *exchange, size_t len);

/* Holds what has arrived of the body. Gives 1 once it is whole, or MOST bytes are held; 0 while it
 * must wait, or if it has refused the exchange. */
int body_hold(struct exchange *exchange, size_t most);
/* Gives 1 if LEN more bytes may be added to `body`; otherwise refuses the exchange. */
int body_make_room(struct exchange *exchange, size_t len);
size_t body_length(const struct exchange *exchange);
/* Up to MOST bytes of what is held, in one piece. NULL if memory runs out. */
const char *body_peek(struct exchange *exchange, size_t most, size_t *len);
void body_free(struct exchange *exchange);

bool may_be_held(const struct exchange *exchange);
/* Shows the query, and then CALLS or, if that is NULL, the start of what is held. */
int preview_write(struct exchange *exchange, const char *calls);

/* REST follows the fields that every such stream starts with. NULL on failure. */
struct stream *inspector_open(struct exchange *exchange, enum inspector_type type,
                              const struct buf *rest);
void inspector_abort(struct stream **stream);
/* Sets `reply_stream`, if the inspector has anything to do with REPLY. */
int inspect_reply_start(struct exchange *exchange, const struct http_head *reply);
/* Gives the client what the inspector has passed on. Gives 1 once that is all. */
int inspect_reply_pass(struct exchange *exchange);
void messages_start(struct exchange *exchange);

/* Goes on with NEXT once the budget admits the request, or at once if it is not billed. */
int charge_open(struct exchange *exchange, exchange_step *next);
int charge_update(struct exchange *exchange, enum usage_state state,
                  const struct token_count *reported);
/* For a request whose count the box has put out of reach. */
void charge_give_up(struct exchange *exchange);
/* For when the client has gone. True if the reply is still to be read, for its usage. */
bool charge_drains(struct exchange *exchange);
void charge_close(struct exchange *exchange);

/* Passes on as much of the reply's body as has arrived and fits. */
int pass_download(struct exchange *exchange);
/* Sends as much of the request's body as has arrived. This may change the step. */
int pass_upload(struct exchange *exchange);
/* Adds the proxy's credential, if there is one, to a HEAD that is addressed to the proxy. */
int put_proxy_credential(const struct proxy *proxy, struct buf *head);

exchange_step admit, describe, inspect_request, inspect_held_body, refuse_too_large, authorize,
    authorize_message, await_turn, judge_facts, find_route, use_route, send_request, await_reply,
    open_tunnel, send_refusal;
