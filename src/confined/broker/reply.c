/* Passes the server's reply to the gate, with secrets scrubbed out. */
#include "confined/broker/exchange.h"
#include "confined/broker/pool.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <sys/param.h>

/* When the server has been quiet for this long, the scrubber releases the line that it held. */
#define QUIET_MS 20
#define SCRUB_PIECE (64 * KIB)

static bool is_scrubbed(const struct exchange *exchange)
{
    return exchange->scrubber.count > 0;
}

static struct stream *receiver_of(const struct exchange *exchange)
{
    return exchange->reply_stream ?: exchange->client;
}

/* The inspector gets no framing; inspect_reply.c adds that to what comes back. */
static bool adds_framing(const struct exchange *exchange)
{
    return exchange->sends_chunks && !exchange->reply_stream;
}

static int pass_scrubbed(struct exchange *exchange, size_t len, enum scrub_hold hold)
{
    static struct buf clean;
    const char *bytes = stream_peek(exchange->server, len, &len);
    buf_reset(&clean);
    if (!bytes)
        return -ENOMEM;
    TRY(exchange->is_duplex
            ? websocket_scrub(&exchange->websocket, &exchange->scrubber, bytes, len, &clean)
            : scrub(&exchange->scrubber, bytes, len, hold, &clean));
    evbuffer_drain(exchange->server->input, len);
    return adds_framing(exchange) ? stream_put_chunk(exchange->client, &clean)
                                  : stream_put_buf(receiver_of(exchange), &clean);
}

int pass_download(struct exchange *exchange)
{
    struct stream *server = exchange->server, *receiver = receiver_of(exchange);
    while (stream_room(receiver) > 0) {
        ssize_t found = stream_find_content(server, &exchange->download);
        if (found <= 0)
            return (int)found;
        size_t len =
            MIN((size_t)found, is_scrubbed(exchange) ? SCRUB_PIECE : stream_room(receiver));
        TRY(is_scrubbed(exchange)
                ? pass_scrubbed(exchange, len, HOLD_LINE)
                : stream_put_content(receiver, server->input, len, adds_framing(exchange)));
        http_body_took(&exchange->download, len);
        if (is_scrubbed(exchange))
            exchange_set_timer(exchange, exchange->scrubber.held.len > 0 ? QUIET_MS : 0);
    }
    return 0;
}

static int pass_both_ways(struct exchange *exchange)
{
    TRY(pass_upload(exchange));
    struct stream *server = exchange->server;
    if (!server)
        return 0;
    TRY(pass_download(exchange));
    if (!stream_exhausted(server))
        return 0;
    if (server->cut)
        return -ECONNRESET;
    stream_finish(exchange->client);
    if (exchange->upload.ended || server->output_refused) {
        stream_close(&exchange->server);
        stream_close(&exchange->client);
    }
    return 0;
}

int open_tunnel(struct exchange *exchange)
{
    exchange->upload = exchange->download = http_endless_body();
    exchange->is_duplex = true;
    exchange->step = pass_both_ways;
    return exchange_answer(exchange, ANSWER_OPEN);
}

/* A truncated reply is cut, never finished, so that the client cannot take it for complete. */
static int end_reply(struct exchange *exchange)
{
    int has_ended = exchange->reply_stream ? inspect_reply_pass(exchange) : 1;
    if (has_ended != 1)
        return has_ended;
    if (exchange->was_cut_short)
        return exchange_fail(exchange, "it broke off in the middle of a reply");
    if (exchange->sends_chunks)
        TRY(stream_put_last_chunk(exchange->client));
    stream_close(&exchange->client);
    return 0;
}

/* The inspector may not have reached the usage yet, so even a truncated reply waits for it. */
static int leave_server(struct exchange *exchange, bool is_complete)
{
    exchange->was_cut_short = !is_complete;
    if (is_complete && is_scrubbed(exchange))
        TRY(pass_scrubbed(exchange, 0, HOLD_NOTHING));
    if (is_complete && exchange->keeps_server && exchange->upload.ended &&
        evbuffer_get_length(exchange->server->output) == 0)
        pool_put(exchange->pool_key, take_ptr(&exchange->server));
    (is_complete ? stream_close : stream_abort)(&exchange->server);
    if (exchange->reply_stream)
        stream_finish(exchange->reply_stream);
    exchange->step = end_reply;
    return 0;
}

static int pass_reply(struct exchange *exchange)
{
    TRY(pass_upload(exchange));
    const struct stream *server = exchange->server;
    if (!server)
        return 0;
    if (exchange->reply_stream)
        TRY(inspect_reply_pass(exchange));
    int result = pass_download(exchange);
    bool has_ended = stream_exhausted(server);
    if (result < 0)
        return exchange_fail(exchange, "its reply could not be read to the end");
    if (exchange->download.ended || has_ended)
        return leave_server(exchange, exchange->download.ended ||
                                          (exchange->download.until_close && !server->cut));
    /* The box can stall a reply at any byte by not reading, so waiting input is not quiet. */
    if (exchange->timed_out && evbuffer_get_length(server->input) == 0)
        return pass_scrubbed(exchange, 0, HOLD_PREFIX);
    return 0;
}

/* Gives the client the head, with CLOSING as its last fields. */
static int pass_head(struct exchange *exchange, const struct http_head *reply, const char *closing)
{
    AUTO_BUF struct buf head = { 0 };
    AUTO_BUF struct buf clean = { 0 };
    buf_add_text(&head, reply->reason);
    for (size_t i = 0; i < reply->field_count; i++) {
        const struct http_field *field = &reply->fields[i];
        /* Alt-Svc advertises HTTP/3, which cannot leave a box: a client would only time out. */
        if (!http_is_hop_field(reply, field->name) && !http_same_name(field->name, "alt-svc"))
            buf_printf(&head, "\r\n%s: %s", field->name, field->value);
    }
    TRY(head.failed);
    buf_printf(&clean, "HTTP/1.1 %u ", reply->status);
    scrub_whole(&exchange->scrubber, head.data, head.len, &clean);
    buf_printf(&clean, "\r\n%s\r\n", closing);
    return stream_put_buf(exchange->client, &clean);
}

static int start_websocket(struct exchange *exchange, const struct http_head *reply)
{
    if (!http_is_websocket(&exchange->request) || !http_is_websocket(reply))
        return exchange_fail(exchange, "it switched to a protocol that was not asked for");
    bool is_known = exchange->inspection.is_known;
    if ((is_scrubbed(exchange) || is_known) && http_field(reply, "sec-websocket-extensions"))
        return exchange_fail(exchange, "its WebSocket has an extension, so cannot be %s",
                             is_known ? "read" : "scrubbed");
    TRY(open_tunnel(exchange));
    TRY(inspect_reply_start(exchange, reply));
    if (is_known)
        messages_start(exchange);
    return pass_head(exchange, reply, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
}

static bool is_encoded(const struct http_field *field)
{
    static const char *const names[] = { "content-encoding", "grpc-encoding",
                                         "connect-content-encoding", NULL };
    return http_name_among(field->name, names) && field->value[0] &&
           strcasecmp(field->value, "identity") != 0;
}

static bool extends_ascii(const char *charset)
{
    static const char *const like_ascii[] = {
        "utf-8", "utf8",  "us-ascii", "ascii", "iso-8859", "iso8859", "latin",  "windows-",
        "cp125", "koi8-", "gb",       "big5",  "euc-",     "shift",   "binary",
    };
    charset += strspn(charset, "\"' ");
    for (size_t i = 0; i < COUNT(like_ascii); i++)
        if (strncasecmp(charset, like_ascii[i], strlen(like_ascii[i])) == 0)
            return true;
    return !charset[0];
}

/* Some servers take the charset from the request's Accept or Content-Type. */
static bool has_non_ascii_charset(const struct http_field *field)
{
    static const char key[] = "charset=";
    if (!http_same_name(field->name, "content-type"))
        return false;
    for (const char *at = field->value; (at = strcasestr(at, key)); at++)
        if (!extends_ascii(at + strlen(key)))
            return true;
    return false;
}

/* Some servers have their own headers for asking for a range, so dropping Range is not enough. */
static bool can_be_scrubbed(const struct http_head *reply)
{
    for (size_t i = 0; i < reply->field_count; i++)
        if (is_encoded(&reply->fields[i]) || has_non_ascii_charset(&reply->fields[i]))
            return false;
    return reply->status != STATUS_PARTIAL_CONTENT;
}

static int start_reply(struct exchange *exchange, const struct http_head *reply)
{
    const struct http_head *request = &exchange->request;
    struct http_body *download = &exchange->download;
    *download = http_reply_body(reply, request->method);
    if (is_scrubbed(exchange) && !download->ended && !can_be_scrubbed(reply))
        return exchange_fail(exchange, "its reply is refused: it is a range, or in an encoding or "
                                       "charset in which a secret could not be scrubbed");
    TRY(inspect_reply_start(exchange, reply));
    bool may_change = is_scrubbed(exchange) || exchange->reply_stream;
    bool is_sized = reply->framing == HTTP_SIZED && (download->ended || !may_change);
    bool keeps_alive = http_keeps_alive(request) && exchange->upload.ended;
    exchange->sends_chunks = !is_sized && !download->ended && !request->is_http10;
    /* If a reply had to be repaired, a proxy may disagree with us about where it ends. */
    exchange->keeps_server &=
        http_keeps_alive(reply) && !download->until_close && !reply->was_repaired;
    AUTO_BUF struct buf closing = { 0 };
    if (is_sized)
        buf_printf(&closing, "Content-Length: %" PRIu64 "\r\n", reply->length);
    TRY(buf_printf(&closing, "%s%s", exchange->sends_chunks ? "Transfer-Encoding: chunked\r\n" : "",
                   keeps_alive ? "" : "Connection: close\r\n"));
    exchange->step = pass_reply;
    TRY(exchange_answer(exchange, keeps_alive ? ANSWER_REPLY : ANSWER_LAST_REPLY));
    return pass_head(exchange, reply, closing.data);
}

/* A server may close an idle connection just as a request is sent on it. */
static int retry_or_fail(struct exchange *exchange)
{
    const struct http_head *request = &exchange->request;
    bool is_harmless =
        (text_equal(request->method, "GET") || text_equal(request->method, "HEAD")) &&
        http_request_body(request).ended;
    /* A request costs nothing if the server neither took the whole of it nor answered. */
    if (!exchange->upload.ended || exchange->server->output_refused)
        exchange->charge.is_sent = false;
    if (!exchange->is_reused || !is_harmless || evbuffer_get_length(exchange->server->input) > 0)
        return exchange_fail(exchange, "it closed the connection without a reply");
    stream_abort(&exchange->server);
    return use_route(exchange);
}

int await_reply(struct exchange *exchange)
{
    AUTO(http_head_free) struct http_head reply = { 0 };
    struct error why;
    TRY(pass_upload(exchange));
    if (!exchange->server)
        return 0;
    do {
        int size = stream_take_head(exchange->server, http_parse_reply, &reply, &why);
        if (size < 0)
            return exchange_fail(exchange, "its reply is malformed: %s", why.text);
        if (size == 0)
            return exchange->server->input_ended ? retry_or_fail(exchange) : 0;
    } while (reply.status < 200 && reply.status != 101);
    if (reply.status == 407 && exchange->is_proxied && !exchange->secure) {
        exchange->charge.is_sent = false;
        return exchange_fail(exchange, "the proxy answered 407; check network.proxy");
    }
    return reply.status == 101 ? start_websocket(exchange, &reply) : start_reply(exchange, &reply);
}
