#include "box/listeners.h"

#include "lib/link/network.h"
#include "lib/wire/dial.h"
#include "lib/wire/relay.h"
#include "lib/wire/sockets.h"

#include <arpa/inet.h>
#include <sys/un.h>

struct listener {
    struct acceptor *acceptor;
    struct event_base *loop;
    struct link *link;
    uint32_t type;
    struct buf fields;
};

void listener_free(struct listener *listener)
{
    if (!listener)
        return;
    acceptor_free(&listener->acceptor);
    buf_free(&listener->fields);
    free(listener);
}

static void on_connection(void *context, int fd)
{
    struct listener *listener = context;
    relay_start(stream_from_fd(listener->loop, fd, STREAM_BOTH),
                link_open(listener->link, listener->type, &listener->fields), NULL, NULL);
}

/* Takes FD, which may be a negative errno. */
static struct listener *listener_new(struct init *init, int fd, struct link *link, uint32_t type)
{
    struct listener *listener = fd < 0 ? NULL : malloc(sizeof *listener);
    if (!listener) {
        close_fd(&fd);
        return NULL;
    }
    *listener = (struct listener){ acceptor_new(init->loop, fd, on_connection, listener),
                                   init->loop, link, type };
    if (!listener->acceptor)
        free(take_ptr(&listener));
    return listener;
}

int listeners_start(struct init *init, struct error *err)
{
    const struct sockaddr_un local = { AF_UNIX, BOX_REQUEST_SOCKET };
    int proxy = socket_listen_at(ntohl(inet_addr(BOX_PROXY_ADDRESS)), BOX_PROXY_PORT);
    if (!listener_new(init, proxy, init->network, NETWORK_PROXIED) ||
        !listener_new(init, socket_listen(&local, sizeof local), init->control, CONTROL_REQUEST))
        return fail(err, -errno, "init cannot listen: %m");
    return 0;
}

int listen_for_service(struct init *init, uint16_t port, struct error *err)
{
    struct listener *listener =
        listener_new(init, socket_listen_at(INADDR_LOOPBACK, port), init->control, CONTROL_SERVICE);
    if (!listener || buf_put_u16(&listener->fields, port) < 0)
        return fail(err, -errno, "cannot listen on port %u for network.services: %m", port);
    return 0;
}

struct listener *listen_as_host(struct init *init, const char *host, in_addr_t address,
                                uint16_t port)
{
    struct listener *listener =
        listener_new(init, socket_listen_at(address, port), init->network, NETWORK_DIRECT);
    if (listener) {
        buf_put_string(&listener->fields, host);
        buf_put_u16(&listener->fields, port);
    }
    return listener;
}

/* ADDRESS is IPv4 or IPv6, in numbers. Anything else is left out of the plan. */
static void dial_plan_add(struct dial_plan *plan, const char *address, uint16_t port)
{
    union dial_address v4 = { .v4 = { AF_INET, htons(port) } };
    union dial_address v6 = { .v6 = { AF_INET6, htons(port) } };
    if (plan->count == DIAL_ADDRESSES_MAX)
        return;
    if (inet_pton(AF_INET, address, &v4.v4.sin_addr) == 1)
        plan->addresses[plan->count++] = v4;
    else if (inet_pton(AF_INET6, address, &v6.v6.sin6_addr) == 1)
        plan->addresses[plan->count++] = v6;
}

int listeners_on_published(void *init, struct stream **stream, struct reader *fields)
{
    /* Where a server listens if it was told to use "localhost", or the box's name. */
    static const char *const addresses[] = { "127.0.0.1", "::1", BOX_NAME_ADDRESS };
    uint16_t port = reader_u16(fields);
    TRY(reader_finish(fields));
    struct dial_plan plan = { 0 };
    for (size_t i = 0; i < COUNT(addresses); i++)
        dial_plan_add(&plan, addresses[i], port);
    dial_and_relay(take_ptr(stream), &plan);
    return 0;
}

int listeners_on_loopback(void *init, struct stream **stream, struct reader *fields)
{
    const char *address = reader_string(fields, INET6_ADDRSTRLEN);
    uint16_t port = reader_u16(fields);
    TRY(reader_finish(fields));
    struct dial_plan plan = { .confirms = true };
    dial_plan_add(&plan, address, port);
    dial_and_relay(take_ptr(stream), &plan);
    return 0;
}
