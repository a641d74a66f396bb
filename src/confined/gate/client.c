#include "confined/gate/client.h"

#include "lib/wire/relay.h"

/* A client that has closed its side has probably gone; under TLS the gate assumes so. But a script
 * that pipes a request into a plain socket still waits for the reply. */
#define TIMEOUT_HALF_CLOSED 30

static void client_free(struct client *client)
{
    stream_abort(&client->stream);
    stream_abort(&client->exchange);
    free_event(&client->timer);
    if (client->held)
        http_head_free(client->held);
    free(client->held);
    free(client);
}

static void advance(void *owner)
{
    struct client *client = owner;
    int result = 0;
    for (client_step *last = NULL; result == 0 && client->stream && client->step != last;) {
        last = client->step;
        result = client->step(client);
    }
    if (result < 0 || !client->stream || client->timed_out)
        client_free(client);
    else
        event_add(client->timer, &(struct timeval){ .tv_sec = client->timeout });
}

static void on_timeout(evutil_socket_t fd, short what, void *owner)
{
    struct client *client = owner;
    client->timed_out = true;
    advance(client);
}

void client_start(const struct gate_links *links, struct stream *stream, const char *host,
                  uint16_t port)
{
    struct client *client = calloc(1, sizeof *client);
    if (!client) {
        stream_abort(&stream);
        return;
    }
    client->links = links;
    client->stream = stream;
    client->step = host ? ask_for_tunnel : read_request;
    client->timer = evtimer_new(event_get_base(stream->step), on_timeout, client);
    struct authority *dest = &client->dest;
    /* HOST comes from init, which is in the box, so it is checked like any other input. */
    bool is_invalid = host && (host_parse(host, dest, NULL) < 0 || port == 0);
    dest->port = port;
    if (!client->timer || (is_invalid && client_refuse(client, NULL, FAULT_BAD_HOST, "") < 0))
        client_free(client);
    else
        stream_watch(stream, advance, client);
}

int client_ask(struct client *client, enum exchange_type type, const struct authority *dest,
               bool secure, const struct buf *more)
{
    AUTO_BUF struct buf fields = { 0 };
    TRY(more->failed);
    buf_put_string(&fields, dest ? dest->host : "");
    buf_put_u16(&fields, dest ? dest->port : 0);
    buf_put_u8(&fields, secure);
    buf_add(&fields, more->data, more->len);
    stream_abort(&client->exchange);
    client->answer = ANSWER_NONE;
    client->exchange = link_open(client->links->broker, type, &fields);
    if (!client->exchange)
        return -ENOBUFS;
    stream_watch(client->exchange, advance, client);
    return 0;
}

int client_await(struct client *client)
{
    const struct stream *stream = client->stream;
    bool has_closed = stream->input_ended;
    client->timeout = has_closed ? TIMEOUT_HALF_CLOSED : TIMEOUT_REPLY;
    if (stream->cut || stream->output_refused || (has_closed && client->is_tls))
        return -EPIPE;
    if (client->answer != ANSWER_NONE)
        return 0;
    uint8_t answer;
    if (evbuffer_remove(client->exchange->input, &answer, 1) != 1)
        return client->exchange->input_ended ? -EPIPE : 0;
    client->answer = answer;
    return answer < ANSWERS ? 0 : -EBADMSG;
}

int client_refuse(struct client *client, const struct authority *dest, enum fault fault,
                  const char *detail)
{
    AUTO_BUF struct buf fields = { 0 };
    buf_put_u8(&fields, fault);
    buf_put_string(&fields, detail);
    client->body = (struct http_body){ .ended = true };
    client->step = pass_reply;
    return client_ask(client, EXCHANGE_FAULT, dest, client->is_tls, &fields);
}

int join_streams(struct client *client)
{
    return relay_start(take_ptr(&client->stream), take_ptr(&client->exchange), NULL, NULL);
}

/* Closing while the client is still sending would reset the connection, and the client might never
 * read the refusal. So its input is discarded until it closes. */
int hang_up(struct client *client)
{
    stream_abort(&client->exchange);
    stream_finish(client->stream);
    evbuffer_drain(client->stream->input, SIZE_MAX);
    client->timeout = TIMEOUT_OPENING;
    if (client->stream->input_ended)
        stream_close(&client->stream);
    return 0;
}
