/* Plain TCP between the host's loopback and the box's, for published ports and network.services.
 * The monitor only relays these bytes, and never reads them. */
#include "host/approvals/allow.h"
#include "host/monitor/internal.h"
#include "host/state/listeners.h"
#include "lib/base/say.h"
#include "lib/wire/dial.h"
#include "lib/wire/relay.h"
#include "lib/wire/sockets.h"

#include <netdb.h>
#include <string.h>

struct publication {
    struct monitor *monitor;
    struct published_port port;
    int mark;
    int listening;
    struct acceptor *acceptor;
    struct publication *next;
};

static void publication_free(struct publication **owned)
{
    struct publication *publication = take_ptr(owned);
    if (!publication)
        return;
    close_fd(&publication->listening);
    acceptor_free(&publication->acceptor);
    close_fd(&publication->mark);
    free(publication);
}

/* A port is marked before it listens. So a free one is first reserved, by a socket that does not.
 */
static int publication_open(struct monitor *monitor, struct published_port port,
                            struct publication **opened, struct error *err)
{
    AUTO_CLOSE int reserved = port.host ? -1 : socket_reserve(INADDR_LOOPBACK, &port.host);
    if (!port.host)
        return fail(err, reserved, "cannot find a free port on 127.0.0.1: %m");
    AUTO(publication_free) struct publication *made = malloc(sizeof *made);
    if (!made)
        return fail_memory(err);
    *made = (struct publication){ monitor, port,
                                  listener_mark(monitor->context.state, port.host, err), -1 };
    TRY(made->mark);
    made->listening = socket_listen_at(INADDR_LOOPBACK, port.host);
    if (made->listening < 0)
        return fail(err, made->listening, "cannot publish on 127.0.0.1:%u: %m", port.host);
    *opened = take_ptr(&made);
    return 0;
}

static json_t *port_describe(struct published_port port)
{
    return json_pack("{s:i, s:i}", "host_port", port.host, "box_port", port.box);
}

/* Takes *PUBLICATION. The file lets `ps` list the ports without waiting for a monitor. */
static void publication_keep(struct monitor *monitor, struct publication **publication)
{
    (*publication)->next = monitor->ports.published;
    monitor->ports.published = take_ptr(publication);
    AUTO_JSON *list = json_array();
    for (const struct publication *each = monitor->ports.published; each; each = each->next)
        json_array_insert_new(list, 0, port_describe(each->port));
    struct error err;
    if (json_write_file(monitor->context.box->fd, PORTS_FILE, list, SURVIVES_KILL, &err) < 0)
        say("%s", err.text);
}

static int publish_at_start(struct monitor *monitor, struct published_port port, struct error *err)
{
    AUTO(publication_free) struct publication *made = NULL;
    if (publication_open(monitor, port, &made, err) < 0)
        return fail_advising(
            err, "choose another with --publish PORT:%u, or a free one with --publish 0:%u",
            port.box, port.box);
    TRY(audit_record(monitor->context.audit, "publish", SOURCE_HOST, port_describe(made->port),
                     err));
    if (!port.host)
        say("the box's port %u is at 127.0.0.1:%u", port.box, made->port.host);
    publication_keep(monitor, &made);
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
    /* A monitor that was killed has left its list. */
    unlinkat(monitor->context.box->fd, PORTS_FILE, 0);
    for (size_t i = 0; i < monitor->run->published_count; i++)
        TRY(publish_at_start(monitor, monitor->run->published[i], err));
    for (size_t i = 0; i < network->service_count; i++)
        TRY(resolve(&monitor->ports, &network->services[i], err));
    return 0;
}

static void on_connection(void *context, int fd)
{
    const struct publication *publication = context;
    const struct monitor *monitor = publication->monitor;
    AUTO_BUF struct buf fields = { 0 };
    buf_put_u16(&fields, publication->port.box);
    relay_start(stream_from_fd(monitor->context.loop, fd, STREAM_BOTH),
                link_open(monitor->link, CONTROL_PUBLISHED, &fields), NULL, NULL);
}

static int publication_start(struct publication *publication, struct error *err)
{
    publication->acceptor =
        acceptor_new(publication->monitor->context.loop, take_fd(&publication->listening),
                     on_connection, publication);
    return publication->acceptor ? 0 : fail_memory(err);
}

int ports_start(struct monitor *monitor, struct error *err)
{
    for (struct publication *each = monitor->ports.published; each; each = each->next)
        TRY(publication_start(each, err));
    return 0;
}

static int record_grant(const struct publication *publication, struct error *err)
{
    const struct published_port port = publication->port;
    AUTO_JSON *grant = port_describe(port);
    char summary[80];
    snprintf(summary, sizeof summary, "Publish the box's port %u at 127.0.0.1:%u.", port.box,
             port.host);
    if (json_object_set_new(grant, "kind", json_string("port")) < 0)
        return fail_memory(err);
    return grant_record(publication->monitor->context.audit, request_id_new().text, "run", grant,
                        summary, err);
}

int ports_publish(struct monitor *monitor, const json_t *request, json_t **reply, struct error *err)
{
    const struct published_port port = { (uint16_t)json_int_at(request, "host_port"),
                                         (uint16_t)json_int_at(request, "box_port") };
    const struct publication *found = monitor->ports.published;
    while (found && (found->port.box != port.box || (port.host && found->port.host != port.host)))
        found = found->next;
    if (!found) {
        AUTO(publication_free) struct publication *made = NULL;
        TRY(publication_open(monitor, port, &made, err));
        TRY(record_grant(made, err));
        TRY(publication_start(made, err));
        found = made;
        publication_keep(monitor, &made);
    }
    *reply = port_describe(found->port);
    return *reply ? 0 : fail_memory(err);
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

void ports_close(struct monitor *monitor)
{
    struct ports *ports = &monitor->ports;
    if (ports->published)
        unlinkat(monitor->context.box->fd, PORTS_FILE, 0);
    for (struct publication *each; (each = ports->published);) {
        ports->published = each->next;
        publication_free(&each);
    }
    for (size_t i = 0; i < ports->service_count; i++)
        if (ports->services[i])
            freeaddrinfo(ports->services[i]);
    free(ports->services);
    *ports = (struct ports){ 0 };
}
