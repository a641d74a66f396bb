/* A connection's requests, one at a time: each becomes an exchange with the broker. */
#include "confined/gate/client.h"
#include "lib/base/text.h"
#include "lib/http/http2.h"
#include "lib/policy/policy.h"

#include <sys/param.h>

/* Where a request leads. */
struct request_url {
    struct authority dest;
    bool secure;
    struct buf *path;
};

/* A port that is left out is not a disagreement: the broker writes the Host header itself. */
static bool agrees(const struct authority *named, const struct authority *dest)
{
    return text_equal(named->host, dest->host) && (!named->port || named->port == dest->port);
}

static int read_whole_url(const char *url, struct request_url *to, struct error *err)
{
    to->secure = strncasecmp(url, "https://", strlen("https://")) == 0;
    if (!to->secure && strncasecmp(url, "http://", strlen("http://")) != 0)
        return fail(err, -EBADMSG, "its URL starts with none of /, http:// and https://");
    const char *start = strchr(url, '/') + 2;
    size_t len = strcspn(start, "/?");
    if (authority_parse(start, len, &to->dest, err) < 0) {
        to->dest = (struct authority){ 0 };
        return -EINVAL;
    }
    if (to->dest.port == 0)
        to->dest.port = to->secure ? HTTPS_PORT : HTTP_PORT;
    return buf_printf(to->path, "%s%s", start[len] == '/' ? "" : "/", start + len);
}

/* -EXDEV if the URL, the Host header and the connection disagree about the destination. */
static int resolve_url(const struct client *client, const struct http_head *head,
                       struct request_url *to, struct error *err)
{
    bool is_connected = client->dest.host[0];
    if (head->target[0] == '/' && !is_connected)
        return fail(err, -EBADMSG, "a request to a proxy needs a whole URL");
    if (head->target[0] == '/') {
        to->dest = client->dest;
        to->secure = client->is_tls;
        TRY(buf_add_text(to->path, head->target));
    } else {
        TRY(read_whole_url(head->target, to, err));
    }
    if (is_connected && (!agrees(&to->dest, &client->dest) || to->secure != client->is_tls))
        return -EXDEV;
    const char *host = http_field(head, "host");
    struct authority named;
    if (host && authority_parse(host, strlen(host), &named, err) < 0)
        return -EINVAL;
    return !host || agrees(&named, &to->dest) ? 0 : -EXDEV;
}

static int refuse(struct client *client, const struct authority *dest, int code,
                  const struct error *why)
{
    enum fault fault = code == -EMSGSIZE ? FAULT_TOO_LARGE
                       : code == -EINVAL ? FAULT_BAD_HOST
                       : code == -EXDEV  ? FAULT_HOST_DIFFERS
                                         : FAULT_MALFORMED;
    return client_refuse(client, client->dest.host[0] ? &client->dest : dest, fault, why->text);
}

int accept_connect(struct client *client)
{
    static const char accepted[] = "HTTP/1.1 200 Connection established\r\n\r\n";
    return stream_put(client->stream, accepted, strlen(accepted));
}

/* CONNECT always succeeds, because clients show a refusal only if it comes inside TLS. */
static int open_connection(struct client *client, const struct http_head *head)
{
    struct error why = { 0 };
    struct authority dest;
    if (client->dest.host[0] || !http_request_body(head).ended)
        return client_refuse(client, &client->dest, FAULT_MALFORMED,
                             "CONNECT has a body, or comes inside another");
    if (authority_parse(head->target, strlen(head->target), &dest, &why) < 0)
        return refuse(client, NULL, -EINVAL, &why);
    if (dest.port == 0)
        return client_refuse(client, &dest, FAULT_MALFORMED, "CONNECT names no port");
    client->dest = dest;
    client->step = ask_for_tunnel;
    return accept_connect(client);
}

/* Other clients drop a "." segment themselves, but apt sends the "./" of a flat repository. The
 * broker, which refuses such a segment, judges and sends the path without it. */
static void tidy_path_of_apt(const struct http_head *head, struct buf *path)
{
    if (!text_after(http_field(head, "user-agent") ?: "", "Debian APT-"))
        return;
    for (char *dot; (dot = memmem(path->data, strcspn(buf_text(path), "?"), "/./", 3));
         path->len -= 2)
        memmove(dot, dot + 2, strlen(dot + 2) + 1);
}

static int pass_request(struct client *client, struct http_head *head)
{
    AUTO_BUF struct buf path = { 0 };
    struct request_url to = { .path = &path };
    AUTO_BUF struct buf fields = { 0 };
    struct error why = { 0 };
    if (client->sni_differs)
        return client_refuse(client, &client->dest, FAULT_SNI_DIFFERS, "");
    int result = resolve_url(client, head, &to, &why);
    if (result < 0)
        return refuse(client, &to.dest, result, &why);
    tidy_path_of_apt(head, &path);
    head->target = buf_text(&path);
    buf_put_request(&fields, head);
    client->body = http_request_body(head);
    client->step = pass_reply;
    return client_ask(client, EXCHANGE_REQUEST, &to.dest, to.secure, &fields);
}

int route_request(struct client *client, struct http_head *head)
{
    return text_equal(head->method, "CONNECT") ? open_connection(client, head)
                                               : pass_request(client, head);
}

int read_request(struct client *client)
{
    AUTO(http_head_free) struct http_head head = { 0 };
    struct error why;
    size_t len;
    const char *bytes = stream_peek(client->stream, HTTP_METHOD_MAX, &len);
    int is_http2 = bytes ? http2_begins(bytes, len) : 0;
    if (is_http2 == 1 && !client->exchange)
        return refuse_http2(client);
    int size = is_http2 < 0 ? 0 : stream_take_head(client->stream, http_parse_request, &head, &why);
    client->timeout = TIMEOUT_IDLE;
    if (size == 0) {
        if (client->stream->input_ended || client->timed_out)
            stream_close(&client->stream);
        return 0;
    }
    if (client->exchange) { /* the exchange holds the refusal of a tunnel */
        client->body = (struct http_body){ .ended = true };
        client->step = pass_reply;
        return 0;
    }
    if (size < 0)
        return refuse(client, NULL, size, &why);
    struct authority dest;
    if (!client->dest.host[0] && names_loopback(&head, &dest))
        return try_server_in_box(client, &head, &dest);
    return route_request(client, &head);
}

static int pass_body(struct client *client)
{
    struct http_body *body = &client->body;
    while (!body->ended && stream_room(client->exchange) > 0) {
        ssize_t found = stream_find_content(client->stream, body);
        TRY(found);
        size_t len = MIN((size_t)found, stream_room(client->exchange));
        if (len == 0 && !body->ended)
            return client->stream->input_ended ? -EPIPE : 0;
        TRY(stream_put_content(client->exchange, client->stream->input, len, false));
        http_body_took(body, len);
    }
    if (body->ended && body->chunked)
        stream_finish(client->exchange);
    return 0;
}

static int await_reply(struct client *client)
{
    static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
    TRY(client_await(client));
    if (client->answer != ANSWER_CONTINUE)
        return 0;
    client->answer = ANSWER_NONE;
    TRY(stream_put(client->stream, go_on, strlen(go_on)));
    return client_await(client);
}

int pass_reply(struct client *client)
{
    int result = pass_body(client);
    if (result == -EBADMSG && client->answer == ANSWER_NONE) {
        TRY(client_refuse(client, &client->dest, FAULT_MALFORMED, "a chunk's framing is wrong"));
        result = 0;
    }
    TRY(result);
    TRY(await_reply(client));
    if (client->answer == ANSWER_OPEN)
        client->step = join_streams;
    if (client->answer == ANSWER_NONE || client->answer == ANSWER_OPEN)
        return 0;
    stream_move(client->exchange, client->stream);
    if (!stream_exhausted(client->exchange))
        return 0;
    if (client->exchange->cut)
        return -ECONNRESET;
    stream_abort(&client->exchange);
    client->step = client->answer == ANSWER_REPLY && client->body.ended ? read_request : hang_up;
    return 0;
}
