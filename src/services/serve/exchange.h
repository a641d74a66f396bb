/* One HTTP request and its reply. Each connection has a thread, so a handler may block. */
#pragma once

#include "services/serve/command.h"
#include "services/serve/tokens.h"

#include <microhttpd.h>

#define JSON_BODY_MAX (4 * MIB)
#define FILE_BODY_MAX (64 * MIB)

struct server {
    struct serve_config config;
    struct strlist names; /* that a Host header may hold, without a port */
    bool has_tls;
};

/* Whose conventions a route follows, for tokens and errors. */
enum dialect {
    DIALECT_CORDON,
    DIALECT_E2B,           /* E2B's API for sandboxes */
    DIALECT_ENVD,          /* E2B's plain HTTP inside one sandbox */
    DIALECT_CONNECT,       /* Connect RPC inside one sandbox */
    DIALECT_CONNECT_STREAM /* Connect RPC, with streams of frames */
};

enum route_flag {
    ANY_BOX = 1,    /* the approver may name a box that the server did not make */
    TAKES_FILE = 2, /* the body is not JSON, and may be large */
};

struct exchange;
typedef int route_handler(struct exchange *exchange, struct error *err);
/* Appends more of a streamed reply to OUT within about a second, perhaps nothing. Gives 1 while
 * there is more, 0 at the end, and a failure to cut the connection. */
typedef int stream_next(struct exchange *exchange, struct buf *out);

/* A table ends with { 0 }. */
struct route {
    const char *method;
    const char *path; /* "{box}" or "{id}" stands for one segment */
    enum role role;
    route_handler *handle;
    enum dialect dialect;
    unsigned flags;
    route_handler *feed; /* if not NULL: runs whenever the body has grown, and may consume it */
};

/* A reply whose body is produced while it is being sent. */
struct reply_stream {
    stream_next *next;
    int more;         /* what `next` last gave */
    struct buf ready; /* a handler may put the first bytes here */
    size_t sent;
    /* What `next` reads from: a command, or any other state. The exchange's end releases both. */
    struct command command;
    void *state;
    void (*close_state)(void *state);
};

struct exchange {
    const struct server *server;
    const struct serve_config *config;
    struct MHD_Connection *connection;
    const struct route *route;
    enum dialect dialect;
    enum role role;
    struct tokens tokens;
    const char *path;
    char id[128];         /* the path's segment for "{box}" or "{id}" */
    struct served served; /* the box that the path or E2B's header names */
    struct buf body;
    json_t *json;       /* the body, unless the route takes a file */
    json_t *feed_state; /* for `feed`, from one call to the next */
    int result;         /* of the last step; after a negative one, `failure` has the reason */
    struct error failure;
    bool body_unread; /* refused before its body was read */
    unsigned status;
    struct MHD_Response *response;
    struct reply_stream stream;
};

int exchange_socket(const struct exchange *exchange);
/* These give NULL if it is absent. */
const char *exchange_header(const struct exchange *exchange, const char *name);
const char *exchange_query(const struct exchange *exchange, const char *name);
/* Both give -EINVAL. exchange_number leaves *VALUE alone if the parameter is absent. */
int exchange_number(const struct exchange *exchange, const char *name, uint64_t max,
                    uint64_t *value, struct error *err);
int exchange_need(const struct exchange *exchange, const char *name, const char **value,
                  struct error *err);

int reply_bytes(struct exchange *exchange, unsigned status, const char *type, const void *bytes,
                size_t len, struct error *err);
/* Takes VALUE; NULL means that memory ran out. */
int reply_json(struct exchange *exchange, unsigned status, json_t *value, struct error *err);
int reply_nothing(struct exchange *exchange, struct error *err);
int reply_stream(struct exchange *exchange, const char *type, stream_next *next, struct error *err);
/* Makes the stream's `state`, zeroed, or gives NULL. CLOSE runs just before it is freed. */
void *stream_state_new(struct exchange *exchange, size_t size, void (*close)(void *state));
/* The status follows from the code, and the body's form from the dialect. */
void reply_failure(struct exchange *exchange, const struct error *failure);
/* {"code","message"}, as Connect has it. */
json_t *connect_error(const struct error *failure);
