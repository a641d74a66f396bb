/* Plain TCP between the host's loopback and the box's, for --publish and network.services. The
 * monitor only relays these bytes, and never reads them. */
#include "host/monitor/internal.h"
#include "host/state/listeners.h"
#include "lib/wire/dial.h"
#include "lib/wire/relay.h"
#include "lib/wire/sockets.h"

#include <netdb.h>
#include <string.h>

struct publication {
    struct monitor *monitor;
    uint16_t box_port;
    int mark;
    int listening;
    struct acceptor *acceptor;
};

static int publish(struct monitor *monitor, const struct published_port *port, struct error *err)
{
    struct ports *ports = &monitor->ports;
    struct publication *publication = ARRAY_APPEND(ports->published, ports->published_count);
    if (!publication)
        return fail_memory(err);
    *publication =
        (struct publication){ monitor, port->box,
                              listener_mark(monitor->context.state, port->host, err), -1 };
    TRY(publication->mark);
    publication->listening = socket_listen_at(INADDR_LOOPBACK, port->host);
    if (publication->listening < 0)
        return fail(err, publication->listening,
                    "cannot publish on 127.0.0.1:%u: %m; choose another with --publish PORT:%u",
                    port->host, port->box);
    return 0;
}

/* Names are resolved at the start, so that nothing that the box does later can cause a look-up. */
static int resolve(struct ports *ports, const struct service *service, struct error *err)
{
    struct addrinfo **found = ARRAY_APPEND(ports->services, ports->service_count);
    if (!found)
        return fail_memory(err);
    char port[8];
    snprintf(port, sizeof port, "%u", service->dial.port);
    const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
    int result = getaddrinfo(service->dial.host, port, &hints, found);
    if (result != 0)
        return fail(err, -ENOENT, "cannot resolve %s, in network.services: %s", service->dial.host,
                    gai_strerror(result));
    return 0;
}

int ports_open(struct monitor *monitor, struct error *err)
{
    const struct network_policy *network = &monitor->context.policy->network;
    for (size_t i = 0; i < monitor->run->published_count; i++)
        TRY(publish(monitor, &monitor->run->published[i], err));
    for (size_t i = 0; i < network->service_count; i++)
        TRY(resolve(&monitor->ports, &network->services[i], err));
    return 0;
}

static void on_connection(void *context, int fd)
{
    const struct publication *publication = context;
    const struct monitor *monitor = publication->monitor;
    AUTO_BUF struct buf fields = { 0 };
    buf_put_u16(&fields, publication->box_port);
    relay_start(stream_from_fd(monitor->context.loop, fd, STREAM_BOTH),
                link_open(monitor->link, CONTROL_PUBLISHED, &fields), NULL, NULL);
}

int ports_start(struct monitor *monitor, struct error *err)
{
    for (size_t i = 0; i < monitor->ports.published_count; i++) {
        struct publication *publication = &monitor->ports.published[i];
        publication->acceptor = acceptor_new(
            monitor->context.loop, take_fd(&publication->listening), on_connection, publication);
        if (!publication->acceptor)
            return fail_memory(err);
    }
    return 0;
}

static const struct addrinfo *first_of(const struct addrinfo *address, int family)
{
    while (address && address->ai_family != family)
        address = address->ai_next;
    return address;
}

/* A bind shows whether ADDRESS is one of this machine's: no other can be bound. */
static bool is_own_listener(const struct state *state, const struct addrinfo *address,
                            uint16_t port)
{
    if (listener_refuse(state, port, NULL) == 0)
        return false;
    AUTO_CLOSE int probe = socket(address->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return bind(probe, address->ai_addr, address->ai_addrlen) == 0 || errno != EADDRNOTAVAIL;
}

static void serve(struct monitor *monitor, size_t index, struct stream **stream)
{
    const struct service *service = &monitor->context.policy->network.services[index];
    /* "localhost" has both kinds of address, and a service is likelier to listen on IPv4. */
    static const int families[] = { AF_INET, AF_INET6 };
    struct dial_plan plan = { 0 };
    bool allowed = true;
    for (size_t i = 0; i < COUNT(families); i++) {
        const struct addrinfo *address = first_of(monitor->ports.services[index], families[i]);
        if (!address)
            continue;
        allowed &= !is_own_listener(monitor->context.state, address, service->dial.port);
        memcpy(&plan.addresses[plan.count++], address->ai_addr, address->ai_addrlen);
    }
    json_t *fields =
        json_pack("{s:i, s:s, s:i, s:s}", "box_port", service->box_port, "host", service->dial.host,
                  "port", service->dial.port, "action", allowed ? "allowed" : "refused");
    if (monitor_record(monitor, "service", SOURCE_HOST, fields) && allowed)
        dial_and_relay(take_ptr(stream), &plan);
}

int ports_on_service(void *owner, struct stream **stream, struct reader *fields)
{
    struct monitor *monitor = owner;
    uint16_t port = reader_u16(fields);
    TRY(reader_finish(fields));
    for (size_t i = 0; i < monitor->ports.service_count; i++) {
        if (monitor->context.policy->network.services[i].box_port == port) {
            serve(monitor, i, stream);
            return 0;
        }
    }
    return -EBADMSG;
}

void ports_close(struct ports *ports)
{
    for (size_t i = 0; i < ports->published_count; i++) {
        close_fd(&ports->published[i].listening);
        close_fd(&ports->published[i].mark);
        acceptor_free(&ports->published[i].acceptor);
    }
    for (size_t i = 0; i < ports->service_count; i++)
        if (ports->services[i])
            freeaddrinfo(ports->services[i]);
    free(ports->published);
    free(ports->services);
    *ports = (struct ports){ 0 };
}
