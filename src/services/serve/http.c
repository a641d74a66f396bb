#include "services/serve/http.h"

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "services/serve/e2b/connect.h"
#include "services/serve/guard.h"

#include <poll.h>
#include <stdatomic.h>

#define CONNECTIONS_MAX 512
#define HEADERS_MAX (128 * KIB)
/* Any local user can connect, so a connection that has shown no token gets a short timeout. */
#define ANONYMOUS_SECONDS 10
#define CLIENT_SECONDS 600
#define LINGER_MILLISECONDS 2000

static const char *const security_headers[][2] = {
    { "Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; "
                                 "connect-src 'self'; img-src 'self'; "
                                 "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                                 "require-trusted-types-for 'script'; trusted-types 'none'" },
    { "X-Content-Type-Options", "nosniff" },
    { "Cross-Origin-Opener-Policy", "same-origin" },
    { "Cross-Origin-Resource-Policy", "same-origin" },
    { "Referrer-Policy", "no-referrer" },
    { "Cache-Control", "no-store" },
};

static _Atomic uint64_t replies[6];

uint64_t http_replies(unsigned digit)
{
    return replies[digit];
}

static enum MHD_Result send_reply(struct exchange *exchange)
{
    exchange->failure.code = exchange->result;
    if (exchange->result < 0)
        reply_failure(exchange, &exchange->failure);
    struct MHD_Response *response = take_ptr(&exchange->response);
    if (!response)
        return MHD_NO;
    enum MHD_Result result = MHD_YES;
    for (size_t i = 0; i < COUNT(security_headers) && result; i++)
        result = MHD_add_response_header(response, security_headers[i][0], security_headers[i][1]);
    if (result)
        result = MHD_queue_response(exchange->connection, exchange->status, response);
    MHD_destroy_response(response);
    replies[exchange->status / 100]++;
    return result;
}

static int too_large(const struct exchange *exchange, struct error *err)
{
    return fail(err, -EMSGSIZE, "the body is larger than %zu MiB", exchange->body.limit / MIB);
}

static bool has_body(const struct exchange *exchange)
{
    const char *length = exchange_header(exchange, "Content-Length");
    return (length && !text_equal(length, "0")) || exchange_header(exchange, "Transfer-Encoding");
}

static int begin(struct exchange *exchange, const char *method, struct error *err)
{
    TRY(guard_admit(exchange, method, err));
    exchange->body.limit = exchange->route->flags & TAKES_FILE ? FILE_BODY_MAX : JSON_BODY_MAX;
    const char *length = exchange_header(exchange, "Content-Length");
    uint64_t len;
    if (length && parse_number(length, exchange->body.limit, &len) < 0)
        return too_large(exchange, err);
    if (exchange_header(exchange, "Content-Encoding"))
        return fail(err, -EINVAL, "Cordon does not support a compressed body");
    if (exchange->role == ROLE_ANYONE && has_body(exchange))
        return fail(err, -EINVAL, "this route takes no body");
    return 0;
}

static int receive(struct exchange *exchange, const char *bytes, size_t len, struct error *err)
{
    if (buf_add(&exchange->body, bytes, len) < 0)
        return too_large(exchange, err);
    return exchange->route->feed ? exchange->route->feed(exchange, err) : 0;
}

static int parse_body(struct exchange *exchange, struct error *err)
{
    const struct route *route = exchange->route;
    const struct buf *body = &exchange->body;
    if (route->feed || route->flags & TAKES_FILE)
        return 0;
    if (route->dialect != DIALECT_CONNECT_STREAM)
        return object_parse(body->data, body->len, &exchange->json, err);
    int size = connect_parse(body->data, body->len, &exchange->json, err);
    TRY(size);
    if (size == 0 || (size_t)size != body->len)
        return fail(err, -EINVAL, "the body must be one whole frame");
    return 0;
}

/* Called once for the head, once for each piece of the body, and once at the end. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *bytes, size_t *len, void **kept)
{
    const struct server *server = context;
    struct exchange *exchange = *kept;
    if (!exchange) {
        if (!(*kept = exchange = malloc(sizeof *exchange)))
            return MHD_NO;
        *exchange = (struct exchange){
            server,       &server->config,       connection,
            .path = path, .served = SERVED_INIT, .stream.command = COMMAND_INIT
        };
        exchange->result = begin(exchange, method, &exchange->failure);
        exchange->body_unread = exchange->result < 0 && has_body(exchange);
        return exchange->body_unread ? send_reply(exchange) : MHD_YES;
    }
    struct error *err = &exchange->failure;
    if (exchange->role != ROLE_ANYONE)
        MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, CLIENT_SECONDS);
    if (*len > 0) {
        if (exchange->result >= 0)
            exchange->result = receive(exchange, bytes, *len, err);
        *len = 0;
        return MHD_YES;
    }
    if (exchange->result >= 0)
        exchange->result = parse_body(exchange, err) ?: exchange->route->handle(exchange, err);
    return send_reply(exchange);
}

/* Closing with a body unread resets the connection, and a client that is still sending would then
 * never see why it was refused. */
static void linger(int socket)
{
    char dropped[64 * KIB];
    uint64_t end = monotonic_milliseconds() + ANONYMOUS_SECONDS * 1000;
    while (monotonic_milliseconds() < end &&
           poll(&(struct pollfd){ socket, POLLIN }, 1, LINGER_MILLISECONDS) > 0 &&
           read(socket, dropped, sizeof dropped) > 0)
        continue;
}

/* Runs once the reply has been sent or abandoned, so a stream can use the exchange until then. */
static void on_completed(void *context, struct MHD_Connection *connection, void **kept,
                         enum MHD_RequestTerminationCode how)
{
    AUTO_FREE struct exchange *exchange = take_ptr(kept);
    if (!exchange)
        return;
    if (exchange->body_unread)
        linger(exchange_socket(exchange));
    command_close(&exchange->stream.command);
    if (exchange->stream.state)
        exchange->stream.close_state(exchange->stream.state);
    free(exchange->stream.state);
    buf_free(&exchange->stream.ready);
    served_close(&exchange->served);
    buf_free(&exchange->body);
    json_decref(exchange->json);
    json_decref(exchange->feed_state);
}

int http_start(const struct server *server, int listener, const char *certificate, const char *key,
               struct error *err)
{
    struct MHD_OptionItem tls[] = {
        { MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)certificate },
        { MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)key },
        { MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1" },
        { MHD_OPTION_END },
    };
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
                     (server->has_tls ? MHD_USE_TLS : 0);
    struct MHD_OptionItem plain[] = {
        { MHD_OPTION_LISTEN_SOCKET, listener },
        { MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX },
        { MHD_OPTION_CONNECTION_MEMORY_LIMIT, HEADERS_MAX },
        { MHD_OPTION_CONNECTION_TIMEOUT, ANONYMOUS_SECONDS },
        { MHD_OPTION_STRICT_FOR_CLIENT, 1 },
        { server->has_tls ? MHD_OPTION_ARRAY : MHD_OPTION_END, 0, tls },
        { MHD_OPTION_END },
    };
    if (MHD_start_daemon(flags, 0, NULL, NULL, on_request, (void *)server, MHD_OPTION_ARRAY, plain,
                         MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL, MHD_OPTION_END))
        return 0;
    return fail(err, -EIO, "cannot start the server%s",
                server->has_tls ? "; are the certificate and its key both PEM, and a pair?" : "");
}
