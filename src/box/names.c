/* Each name that is asked for gets a loopback address of its own, and init listens there, not on
 * every address, so that the box's own servers can still use the same ports on 127.0.0.1. */
#include "box/names.h"

#include "box/containers/containers.h"
#include "box/dns.h"
#include "box/listeners.h"
#include "lib/base/text.h"
#include "lib/wire/sockets.h"

#include <arpa/inet.h>

#define NAMES_MAX 256
#define PORTS_MAX 64
#define FIRST_ADDRESS 0x7f400001U /* 127.64.0.1 */
#define ADDRESS_SPAN 0x00100000U
#define DNS_PORT 53

struct name {
    char *text;
    uint32_t address;
    uint64_t last_asked;
    struct listener *listeners[PORTS_MAX];
};

static struct name names[NAMES_MAX];
/* These three are served even with no rule, so that a refusal can be explained and recorded. */
static uint16_t ports[PORTS_MAX] = { 443, 80, 22 };
static size_t port_count = 3;

static void listen_on_ports(struct init *init, struct name *name)
{
    for (size_t i = 0; i < port_count && name->text; i++)
        if (!name->listeners[i])
            name->listeners[i] = listen_as_host(init, name->text, name->address, ports[i]);
}

/* An evicted name's address is not reused, so a client that cached it reaches no other host. */
static uint32_t next_address(void)
{
    static uint32_t given;
    return containers_are_on() ? CONTAINERS_FIRST_NAME + given++ % CONTAINERS_NAMES
                               : FIRST_ADDRESS + given++ % ADDRESS_SPAN;
}

static void reassign(struct name *name, const char *text)
{
    for (size_t i = 0; i < PORTS_MAX; i++)
        listener_free(take_ptr(&name->listeners[i]));
    free(name->text);
    name->text = strdup(text);
    name->address = next_address();
}

static uint32_t address_for(struct init *init, const char *text)
{
    static uint64_t questions;
    struct name *chosen = &names[0];
    bool known = false;
    for (struct name *name = names; name < names + NAMES_MAX && !known; name++) {
        known = name->text && text_equal(name->text, text);
        if (known || name->last_asked < chosen->last_asked)
            chosen = name;
    }
    if (!known)
        reassign(chosen, text);
    chosen->last_asked = ++questions;
    listen_on_ports(init, chosen);
    return chosen->address;
}

/* A container that asks for a name with no dot wants another container, which is not running. */
static void answer_query(struct init *init, int fd, bool is_for_containers)
{
    uint8_t packet[1024];
    struct sockaddr_in client;
    socklen_t client_len = sizeof client;
    ssize_t len = recvfrom(fd, packet, sizeof packet, 0, (struct sockaddr *)&client, &client_len);
    struct dns_query query;
    if (len < 0 || dns_parse_query(packet, (size_t)len, &query) < 0)
        return;
    bool is_local = text_equal(query.name, "localhost") || text_ends_with(query.name, ".localhost");
    uint32_t address = 0;
    if (query.wants_address && (is_local || !is_for_containers || strchr(query.name, '.')))
        address = is_local ? INADDR_LOOPBACK : address_for(init, query.name);
    AUTO_BUF struct buf answer = { 0 };
    if (dns_write_answer(&query, address, &answer) == 0)
        sendto(fd, answer.data, answer.len, 0, (struct sockaddr *)&client, client_len);
}

static void on_query(evutil_socket_t fd, short what, void *init)
{
    answer_query(init, fd, false);
}

static void on_container_query(evutil_socket_t fd, short what, void *init)
{
    answer_query(init, fd, true);
}

static int start_stub(struct init *init, const char *address, event_callback_fn on_ready,
                      struct error *err)
{
    struct sockaddr_in stub = socket_address(ntohl(inet_addr(address)), DNS_PORT);
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&stub, sizeof stub) < 0)
        return fail(err, -errno, "cannot start the DNS stub: %m");
    struct event *ready = event_new(init->loop, fd, EV_READ | EV_PERSIST, on_ready, init);
    return ready && event_add(ready, NULL) == 0 ? 0 : fail_memory(err);
}

int names_start(struct init *init, struct error *err)
{
    if (containers_are_on())
        TRY(start_stub(init, CONTAINERS_DNS_ADDRESS, on_container_query, err));
    return start_stub(init, BOX_DNS_ADDRESS, on_query, err);
}

static void add_port(uint16_t port)
{
    for (size_t i = 0; i < port_count; i++)
        if (ports[i] == port)
            return;
    if (port_count < PORTS_MAX)
        ports[port_count++] = port;
}

int names_on_ports(void *init, struct reader *fields)
{
    for (uint32_t left = reader_u32(fields); left > 0 && !fields->failed; left--)
        add_port(reader_u16(fields));
    for (size_t i = 0; i < NAMES_MAX; i++)
        listen_on_ports(init, &names[i]);
    return reader_finish(fields);
}
