#include "services/serve/exchange.h"

#include "lib/base/units.h"
#include "services/serve/e2b/connect.h"

#include <poll.h>
#include <string.h>
#include <sys/param.h>

static const struct outcome {
    int code;
    unsigned status;
    const char *connect_code;
} outcomes[] = {
    { EINVAL, 400, "invalid_argument" },   { ENOKEY, 401, "unauthenticated" },
    { EPERM, 403, "permission_denied" },   { EACCES, 403, "permission_denied" },
    { EROFS, 403, "permission_denied" },   { ENOENT, 404, "not_found" },
    { EBADRQC, 405, "unimplemented" },     { EEXIST, 409, "already_exists" },
    { EBUSY, 409, "failed_precondition" }, { ESRCH, 409, "unavailable" },
    { EPIPE, 409, "unavailable" },         { EMSGSIZE, 413, "out_of_range" },
    { EUSERS, 429, "resource_exhausted" }, { ENOTSUP, 501, "unimplemented" },
    { EHOSTDOWN, 502, "unavailable" },     { ETIMEDOUT, 504, "deadline_exceeded" },
    { ENOSPC, 507, "resource_exhausted" }, { 0, 500, "internal" },
};

int exchange_socket(const struct exchange *exchange)
{
    return MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
        ->connect_fd;
}

const char *exchange_header(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

const char *exchange_query(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, name);
}

int exchange_number(const struct exchange *exchange, const char *name, uint64_t max,
                    uint64_t *value, struct error *err)
{
    const char *text = exchange_query(exchange, name);
    if (text && parse_number(text, max, value) < 0)
        return fail(err, -EINVAL, "'%s' must be a whole number up to %llu", name,
                    (unsigned long long)max);
    return 0;
}

int exchange_need(const struct exchange *exchange, const char *name, const char **value,
                  struct error *err)
{
    *value = exchange_query(exchange, name);
    return *value && **value ? 0 : fail(err, -EINVAL, "the query needs '%s'", name);
}

static int set_response(struct exchange *exchange, unsigned status, const char *type,
                        struct MHD_Response *response, struct error *err)
{
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    exchange->response = response;
    exchange->status = status;
    if (!response || (type && !MHD_add_response_header(response, "Content-Type", type)))
        return fail_memory(err);
    return 0;
}

int reply_bytes(struct exchange *exchange, unsigned status, const char *type, const void *bytes,
                size_t len, struct error *err)
{
    return set_response(exchange, status, type,
                        MHD_create_response_from_buffer(len, (void *)bytes, MHD_RESPMEM_MUST_COPY),
                        err);
}

int reply_json(struct exchange *exchange, unsigned status, json_t *value, struct error *err)
{
    AUTO_JSON *owned = value;
    AUTO_FREE char *text = owned ? json_dumps(owned, JSON_COMPACT | JSON_ENSURE_ASCII) : NULL;
    if (!text)
        return fail_memory(err);
    return reply_bytes(exchange, status, "application/json", text, strlen(text), err);
}

int reply_nothing(struct exchange *exchange, struct error *err)
{
    return reply_bytes(exchange, MHD_HTTP_NO_CONTENT, NULL, "", 0, err);
}

static const struct outcome *outcome_of(const struct error *failure)
{
    const struct outcome *outcome = outcomes;
    while (outcome->code && outcome->code != -failure->code)
        outcome++;
    return outcome;
}

json_t *connect_error(const struct error *failure)
{
    return json_pack("{s:s, s:o}", "code", outcome_of(failure)->connect_code, "message",
                     json_lossy(failure->text));
}

void reply_failure(struct exchange *exchange, const struct error *failure)
{
    unsigned status = outcome_of(failure)->status;
    if (exchange->dialect == DIALECT_CONNECT_STREAM && exchange->role != ROLE_ANYONE) {
        AUTO_BUF struct buf frame = { 0 };
        connect_put_end(&frame, failure);
        reply_bytes(exchange, MHD_HTTP_OK, CONNECT_STREAM_TYPE, frame.data, frame.len, NULL);
        return;
    }
    json_t *body =
        exchange->dialect >= DIALECT_CONNECT
            ? connect_error(failure)
            : json_pack("{s:i, s:o}", "code", (int)status, "message", json_lossy(failure->text));
    if (exchange->dialect == DIALECT_CORDON)
        body = json_pack("{s:o}", "error", body);
    if (reply_json(exchange, status, body, NULL) == 0 && status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(exchange->response, "WWW-Authenticate", "Bearer");
}

/* libmicrohttpd does not watch the socket while this function blocks, so the function itself checks
 * whether the client has gone. */
static ssize_t send_some(void *exchange, uint64_t position, char *into, size_t room)
{
    struct reply_stream *stream = &((struct exchange *)exchange)->stream;
    while (stream->sent == stream->ready.len) {
        if (stream->more == 0)
            return MHD_CONTENT_READER_END_OF_STREAM;
        struct pollfd client = { exchange_socket(exchange), POLLRDHUP };
        if (stream->more < 0 || poll(&client, 1, 0) > 0)
            return MHD_CONTENT_READER_END_WITH_ERROR;
        buf_reset(&stream->ready);
        stream->sent = 0;
        stream->more = stream->next(exchange, &stream->ready);
        if (stream->ready.failed)
            return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    size_t len = MIN(room, stream->ready.len - stream->sent);
    memcpy(into, stream->ready.data + stream->sent, len);
    stream->sent += len;
    return (ssize_t)len;
}

void *stream_state_new(struct exchange *exchange, size_t size, void (*close)(void *state))
{
    exchange->stream.close_state = close;
    return exchange->stream.state = calloc(1, size);
}

int reply_stream(struct exchange *exchange, const char *type, stream_next *next, struct error *err)
{
    exchange->stream.next = next;
    exchange->stream.more = 1;
    struct MHD_Response *response =
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 64 * KIB, send_some, exchange, NULL);
    return set_response(exchange, MHD_HTTP_OK, type, response, err);
}
