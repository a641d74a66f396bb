/* Writes the request afresh from its checked fields, so that there is nothing to smuggle. */
#include "confined/broker/exchange.h"
#include "lib/base/text.h"
#include "lib/http/credential.h"
#include "lib/wire/tls_stream.h"

#include <inttypes.h>
#include <sys/param.h>

#define JSON_TYPE "application/json"

/* True if the broker or the inspector must be able to read the reply. */
static bool reads_reply(const struct exchange *exchange)
{
    return exchange->scrubber.count > 0 || exchange->inspection.is_known;
}

/* The inspector lets a body pass as JSON that has no type, or the form type that curl gives by
 * default. The server must then read it as JSON too. */
static bool lacks_json_type(const struct exchange *exchange)
{
    const char *type = http_field(&exchange->request, "content-type") ?: "";
    return exchange->inspection.is_known && body_length(exchange) > 0 &&
           strncasecmp(type, JSON_TYPE, strlen(JSON_TYPE)) != 0;
}

static bool is_dropped(const struct exchange *exchange, const char *name)
{
    /* The broker handles Host and Expect itself. Some servers take the others as host or path. */
    static const char *const always[] = {
        "host",   "expect",         "forwarded",     "x-forwarded-host",
        "x-host", "x-original-url", "x-rewrite-url", NULL,
    };
    /* With these, a reply could come back compressed, or a piece at a time. */
    static const char *const if_read[] = {
        "accept-encoding",
        "grpc-accept-encoding",
        "connect-accept-encoding",
        "accept-charset",
        "sec-websocket-extensions",
        "range",
        "if-range",
        NULL,
    };
    return http_name_among(name, always) ||
           (http_same_name(name, "content-type") && lacks_json_type(exchange)) ||
           (reads_reply(exchange) && http_name_among(name, if_read)) ||
           http_is_hop_field(&exchange->request, name);
}

static int put_swapped(struct exchange *exchange, const char *value, struct buf *head)
{
    const char *secret = secret_text(&exchange->values);
    struct credential credential =
        credential_read(value, strmap_get(&exchange->broker->placeholders, exchange->secret));
    /* One space only: with more, the box could choose where a server cuts its echo short. */
    buf_add(head, value, MIN(credential.scheme_len, strcspn(value, " ") + 1));
    if (credential.kind != CREDENTIAL_BASIC)
        return buf_add_text(head, credential.kind == CREDENTIAL_PLAIN ? secret : "");
    if (!exchange->basic) {
        bool has_user = text_equal(credential.before, USER_FROM_SECRET ":") && strchr(secret, ':');
        const char *before = has_user ? "" : credential.before;
        if (!(exchange->basic = base64_locked(before, secret, credential.after)))
            return -ENOMEM;
        TRY(scrubber_add(&exchange->scrubber, exchange->basic, value + credential.scheme_len));
    }
    return buf_add_text(head, exchange->basic);
}

static int put_fields(struct exchange *exchange, struct buf *head)
{
    bool swaps = exchange->secret && exchange->secure;
    for (size_t i = 0; i < exchange->request.field_count; i++) {
        const struct http_field *field = &exchange->request.fields[i];
        if (is_dropped(exchange, field->name))
            continue;
        buf_add_text(head, field->name);
        buf_add_text(head, ": ");
        if (swaps && is_credential_header(field->name, exchange->secret_header))
            TRY(put_swapped(exchange, field->value, head));
        else
            buf_add_text(head, field->value);
        buf_add_text(head, "\r\n");
    }
    return head->failed;
}

/* A server that ignores a body where it expects none would read it as a second request. */
static bool must_be_last(const struct http_head *request)
{
    const char *method = request->method;
    return !http_request_body(request).ended && !text_equal(method, "POST") &&
           !text_equal(method, "PUT") && !text_equal(method, "PATCH");
}

static int put_head(struct exchange *exchange, struct buf *head)
{
    const struct http_head *request = &exchange->request;
    uint16_t port = exchange->dest.port;
    struct authority_text host = authority_format(
        exchange->dest.host, port == (exchange->secure ? HTTPS_PORT : HTTP_PORT) ? 0 : port);
    bool is_for_proxy = exchange->is_proxied && !exchange->secure;
    buf_printf(head, "%s %s%s%s HTTP/1.1\r\nHost: %s\r\n", request->method,
               is_for_proxy ? "http://" : "", is_for_proxy ? host.text : "", request->target,
               host.text);
    if (is_for_proxy)
        put_proxy_credential(&exchange->broker->proxy, head);
    TRY(put_fields(exchange, head));
    if (lacks_json_type(exchange))
        buf_add_text(head, "Content-Type: " JSON_TYPE "\r\n");
    if (reads_reply(exchange))
        buf_add_text(head, "Accept-Encoding: identity\r\n");
    if (http_is_websocket(request))
        buf_add_text(head, "Connection: Upgrade\r\nUpgrade: websocket\r\n");
    else if (!exchange->keeps_server)
        buf_add_text(head, "Connection: close\r\n");
    if (request->framing == HTTP_SIZED)
        buf_printf(head, "Content-Length: %" PRIu64 "\r\n", request->length);
    if (request->framing == HTTP_CHUNKED)
        buf_add_text(head, "Transfer-Encoding: chunked\r\n");
    return buf_add_text(head, "\r\n");
}

/* A proxy that reads the request may quote it, with its own credential, on an error page. */
static int prepare_scrubber(struct exchange *exchange)
{
    const char *proxy_credential = exchange->broker->proxy.credential;
    if (exchange->scrubber.count > 0) /* the request is being sent again */
        return 0;
    if (exchange->is_proxied && !exchange->secure && proxy_credential)
        TRY(scrubber_add(&exchange->scrubber, proxy_credential, "hidden"));
    if (!exchange->secret)
        return 0;
    return secret_hold(exchange->secret, &exchange->values, &exchange->scrubber);
}

int send_request(struct exchange *exchange)
{
    struct buf *head = &exchange->broker->locked;
    TRY(prepare_scrubber(exchange));
    exchange->keeps_server = !must_be_last(&exchange->request);
    int result = put_head(exchange, head);
    if (result == 0)
        result = exchange->secure ? tls_stream_send(exchange->server, head->data, head->len)
                                  : stream_put_buf(exchange->server, head);
    buf_reset(head);
    TRY(result);
    /* Already, because a server may answer where the JSON ends, and not wait for what follows. */
    exchange->charge.is_sent = exchange->charge.stream;
    exchange->step = await_reply;
    return exchange_ask_for_body(exchange);
}

/* Never sends more than the declared Content-Length, whatever the gate sends. */
int pass_upload(struct exchange *exchange)
{
    struct stream *client = exchange->client, *server = exchange->server;
    struct http_body *upload = &exchange->upload;
    if (upload->ended)
        return 0;
    struct evbuffer *source = body_length(exchange) > 0 ? exchange->body : client->input;
    size_t len = MIN(evbuffer_get_length(source), stream_room(server));
    if (!upload->chunked)
        len = MIN(len, upload->content);
    int result = limits_spend(exchange, len);
    if (result != 1)
        return result;
    TRY(stream_put_content(server, source, len, upload->chunked));
    if (!upload->chunked)
        http_body_took(upload, len);
    if (upload->ended || body_length(exchange) > 0 || !stream_exhausted(client))
        return 0;
    if (client->cut || (!upload->chunked && !exchange->is_duplex))
        return -EPIPE;
    upload->ended = true;
    if (exchange->is_duplex)
        stream_finish(server);
    return upload->chunked ? stream_put_last_chunk(server) : 0;
}
