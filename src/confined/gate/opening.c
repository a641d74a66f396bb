/* A connection's first steps once its destination is known: start a tunnel, or TLS, or HTTP. */
#include "confined/gate/certificates.h"
#include "confined/gate/client.h"
#include "lib/base/text.h"
#include "lib/http/hello.h"
#include "lib/http/http2.h"
#include "lib/wire/tls_stream.h"

static client_step sniff, await_route;

static bool names_dest(const struct client *client, const char *name, size_t len)
{
    struct authority named;
    return authority_parse(name, len, &named, NULL) == 0 && named.port == 0 &&
           text_equal(named.host, client->dest.host);
}

/* For a client that cannot read an HTTP reply: closes once the refusal has been recorded. */
static int hang_up_when_answered(struct client *client)
{
    TRY(client_await(client));
    if (client->answer != ANSWER_NONE)
        client->step = hang_up;
    return 0;
}

static int answer_http2(struct client *client)
{
    TRY(client_await(client));
    size_t len;
    const char *bytes = stream_peek(client->stream, STREAM_WINDOW, &len);
    int number = bytes ? http2_first_stream(bytes, len) : -ENOMEM;
    TRY(number);
    if (number == 0 || client->answer == ANSWER_NONE)
        return number == 0 && client->stream->input_ended ? -EPIPE : 0;
    AUTO_BUF struct buf refusal = { 0 };
    TRY(http2_put_refusal(&refusal, (uint32_t)number, ONLY_HTTP2_ADVICE));
    client->step = hang_up;
    return stream_put_buf(client->stream, &refusal);
}

int refuse_http2(struct client *client)
{
    AUTO_BUF struct buf settings = { 0 };
    TRY(http2_put_settings(&settings));
    TRY(client_refuse(client, &client->dest, FAULT_ONLY_HTTP2, ""));
    client->step = answer_http2;
    return stream_put_buf(client->stream, &settings);
}

/* The server may speak first. The client's bytes are held until they are known not to be a TLS
 * hello for another name. */
static int check_hello(struct client *client)
{
    TRY(client_await(client));
    stream_move(client->exchange, client->stream);
    AUTO_BUF struct buf name = { 0 };
    size_t len;
    const char *bytes = stream_peek(client->stream, HELLO_MAX, &len);
    if (!bytes)
        return -ENOMEM;
    int result = tls_begins(bytes, len);
    if (result == 1)
        result = tls_hello_name(bytes, len, &name);
    if (result == -EAGAIN && stream_exhausted(client->exchange)) {
        client->step = hang_up;
        return client->exchange->cut ? -ECONNRESET : 0;
    }
    if (result == -EAGAIN && !stream_exhausted(client->stream))
        return client->stream->input_ended ? -EPIPE : 0;
    client->step = join_streams;
    if (len == 0 || (result == 0 && (name.len == 0 || names_dest(client, name.data, name.len))))
        return 0;
    TRY(client_refuse(client, &client->dest, FAULT_SNI_DIFFERS, ""));
    client->step = hang_up_when_answered;
    return 0;
}

static int await_tunnel(struct client *client)
{
    TRY(client_await(client));
    if (client->answer != ANSWER_NONE)
        client->step = client->answer == ANSWER_OPEN ? check_hello : hang_up;
    return 0;
}

/* A silent client may only be slow: if it sends something after all, its protocol is detected. */
static int await_tunnel_in_silence(struct client *client)
{
    TRY(await_tunnel(client));
    if (client->answer == ANSWER_NONE && evbuffer_get_length(client->stream->input) > 0) {
        stream_abort(&client->exchange);
        client->step = sniff;
    }
    return 0;
}

static int ask(struct client *client, bool needs_tunnel)
{
    AUTO_BUF struct buf fields = { 0 };
    buf_put_u8(&fields, needs_tunnel);
    bool is_silent = evbuffer_get_length(client->stream->input) == 0;
    client->step = !needs_tunnel ? await_route : is_silent ? await_tunnel_in_silence : await_tunnel;
    return client_ask(client, EXCHANGE_TUNNEL, &client->dest, false, &fields);
}

int ask_for_tunnel(struct client *client)
{
    return ask(client, false);
}

/* If a tunnel is refused, the exchange keeps the refusal, in case the client turns out to speak
 * HTTP and can be told. */
static int await_route(struct client *client)
{
    TRY(client_await(client));
    if (client->answer == ANSWER_INSPECT || client->answer == ANSWER_UNLISTED)
        stream_abort(&client->exchange);
    if (client->answer != ANSWER_NONE)
        client->step = client->answer == ANSWER_OPEN ? check_hello : sniff;
    return 0;
}

static int await_handshake(struct client *client)
{
    const SSL *ssl = tls_stream_ssl(client->stream);
    bool was_rejected = SSL_get_shutdown(ssl) & SSL_RECEIVED_SHUTDOWN;
    if (!tls_stream_is_ready(client->stream) && was_rejected)
        return client_refuse(client, &client->dest, FAULT_CERTIFICATE_REJECTED, "");
    if (!tls_stream_is_ready(client->stream))
        return client->stream->input_ended ? -EPIPE : 0;
    const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    client->sni_differs = name && !names_dest(client, name, strlen(name));
    client->step = read_request;
    return 0;
}

static int start_tls(struct client *client)
{
    void (*on_change)(void *) = client->stream->on_change;
    client->stream = tls_stream_new(client->stream, certificates_accept(client->dest.host));
    if (!client->stream)
        return -ENOMEM;
    stream_watch(client->stream, on_change, client);
    client->is_tls = true;
    client->timeout = TIMEOUT_OPENING;
    client->step = await_handshake;
    return 0;
}

static int sniff(struct client *client)
{
    size_t len;
    const char *bytes = stream_peek(client->stream, HTTP_METHOD_MAX + 1, &len);
    if (!bytes)
        return -ENOMEM;
    int is_tls = tls_begins(bytes, len), is_http = http_begins(bytes, len);
    if (is_tls == 1)
        return start_tls(client);
    client->timeout = client->answer == ANSWER_INSPECT ? TIMEOUT_OPENING : TIMEOUT_UNLISTED;
    if (is_http == 1) {
        client->step = read_request;
        return 0;
    }
    /* A client that says nothing is waiting for its server to speak first, which is not HTTP. */
    if ((is_tls < 0 || is_http < 0) && !client->timed_out && !client->stream->input_ended)
        return 0;
    client->timed_out = false;
    client->step = hang_up;
    return client->exchange || stream_exhausted(client->stream) ? 0 : ask(client, true);
}
