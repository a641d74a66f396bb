/* A loopback address means the box itself, but no value of no_proxy tells every client so. The gate
 * therefore returns such a connection to init, which dials inside the box. If no server listens
 * there, the request goes to the broker like any other, to be refused and recorded. */
#include "confined/gate/client.h"
#include "lib/base/text.h"
#include "lib/link/network.h"
#include "lib/policy/address.h"

static bool is_connect(const struct http_head *head)
{
    return text_equal(head->method, "CONNECT");
}

/* The request's target from its host on; NULL unless it is a CONNECT or for plain HTTP. */
static const char *host_and_path(const struct http_head *head)
{
    return is_connect(head) ? head->target : text_after(head->target, "http://");
}

bool names_loopback(const struct http_head *head, struct authority *dest)
{
    const char *target = host_and_path(head);
    struct address address;
    return target && authority_parse(target, strcspn(target, "/?"), dest, NULL) == 0 &&
           address_parse(dest->host, &address) && address_classify(&address) == ADDRESS_LOOPBACK;
}

/* The connection ends with this request, because the client's next may be for another host. */
static int put_for_server(struct stream *server, const struct http_head *head)
{
    const char *path = strpbrk(host_and_path(head), "/?") ?: "";
    AUTO_BUF struct buf text = { 0 };
    buf_printf(&text, "%s %s%s HTTP/1.%d\r\n", head->method, path[0] == '/' ? "" : "/", path,
               !head->is_http10);
    for (size_t i = 0; i < head->field_count; i++) {
        const struct http_field *field = &head->fields[i];
        if (!http_same_name(field->name, "connection") &&
            !http_same_name(field->name, "proxy-connection"))
            buf_printf(&text, "%s: %s\r\n", field->name, field->value);
    }
    buf_printf(&text, "Connection: %s\r\n\r\n", http_is_websocket(head) ? "Upgrade" : "close");
    return stream_put_buf(server, &text);
}

static int await_server(struct client *client)
{
    struct stream *server = client->exchange;
    bool has_accepted = evbuffer_remove(server->input, &(char){ 0 }, 1) == 1;
    if (!has_accepted && !server->input_ended)
        return 0;
    AUTO_FREE struct http_head *held = take_ptr(&client->held);
    AUTO(http_head_free) struct http_head head = *held;
    if (!has_accepted) {
        stream_abort(&client->exchange);
        return route_request(client, &head);
    }
    client->step = join_streams;
    return is_connect(&head) ? accept_connect(client) : put_for_server(server, &head);
}

int try_server_in_box(struct client *client, struct http_head *head, const struct authority *dest)
{
    AUTO_BUF struct buf fields = { 0 };
    buf_put_string(&fields, dest->host);
    buf_put_u16(&fields, dest->port ?: HTTP_PORT);
    client->exchange = link_open(client->links->box, NETWORK_LOOPBACK, &fields);
    client->held = client->exchange ? malloc(sizeof *head) : NULL;
    if (!client->held)
        return -ENOBUFS;
    *client->held = *head;
    head->storage = NULL;
    stream_watch(client->exchange, client->stream->on_change, client);
    client->step = await_server;
    return 0;
}
