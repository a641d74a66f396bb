#include "confined/broker/dial.h"

#include "lib/wire/sockets.h"
#include "lib/wire/stream.h"

#include <netinet/tcp.h>
#include <string.h>

/* How long an attempt runs alone before the next one starts, as RFC 8305 advises. */
static const struct timeval head_start = { .tv_usec = 250000 };
#define KEEPALIVE_SECONDS 60

struct dial {
    struct attempt {
        struct dial *dial;
        struct address address;
        bool was_made;
        int fd;
        struct event *writable;
    } attempts[ADDRESSES_MAX];
    size_t count, under_way;
    bool last_was_ipv4;
    uint16_t port;
    struct event *timer;
    int result, last_failure;
    void (*on_done)(void *owner);
    void *owner;
};

static int connect_to(const struct address *address, uint16_t port)
{
    struct sockaddr_in6 ipv6 = { .sin6_family = AF_INET6, .sin6_port = htons(port) };
    struct sockaddr_in ipv4 = { .sin_family = AF_INET, .sin_port = htons(port) };
    memcpy(&ipv6.sin6_addr, address->bytes, sizeof ipv6.sin6_addr);
    ipv4.sin_addr.s_addr = ipv6.sin6_addr.s6_addr32[3];
    int fd = address_is_ipv4(address) ? socket_dial(&ipv4, sizeof ipv4)
                                      : socket_dial(&ipv6, sizeof ipv6);
    TRY(fd);
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){ KEEPALIVE_SECONDS }, sizeof(int));
    return fd;
}

static void end_attempt(struct attempt *attempt)
{
    free_event(&attempt->writable);
    close_fd(&attempt->fd);
}

static void finish(struct dial *dial, int result)
{
    event_del(dial->timer);
    for (size_t i = 0; i < dial->count; i++)
        end_attempt(&dial->attempts[i]);
    dial->result = result;
    dial->on_done(dial->owner);
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
    struct attempt *attempt = context;
    struct dial *dial = attempt->dial;
    int failure = EIO;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){ sizeof failure });
    if (failure == 0) {
        finish(dial, take_fd(&attempt->fd));
        return;
    }
    end_attempt(attempt);
    dial->under_way--;
    dial->last_failure = -failure;
    event_active(dial->timer, EV_TIMEOUT, 0);
}

/* In the resolver's order, but alternating between IPv4 and IPv6. */
static struct attempt *next_attempt(struct dial *dial)
{
    struct attempt *fallback = NULL;
    for (struct attempt *next = dial->attempts; next < dial->attempts + dial->count; next++) {
        if (!next->was_made && address_is_ipv4(&next->address) != dial->last_was_ipv4)
            return next;
        if (!next->was_made && !fallback)
            fallback = next;
    }
    return fallback;
}

static int make_attempt(struct dial *dial, struct attempt *attempt)
{
    attempt->was_made = true;
    dial->last_was_ipv4 = address_is_ipv4(&attempt->address);
    TRY(attempt->fd = connect_to(&attempt->address, dial->port));
    attempt->writable =
        event_new(event_get_base(dial->timer), attempt->fd, EV_WRITE, on_writable, attempt);
    if (!attempt->writable || event_add(attempt->writable, NULL) < 0)
        return -ENOMEM;
    dial->under_way++;
    return 0;
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct dial *dial = context;
    for (struct attempt *attempt; (attempt = next_attempt(dial));) {
        int result = make_attempt(dial, attempt);
        if (result == 0) {
            event_add(dial->timer, &head_start);
            return;
        }
        dial->last_failure = result;
    }
    if (dial->under_way == 0)
        finish(dial, error_code(dial->last_failure));
}

struct dial *dial_start(struct event_base *loop, const struct lookup *lookup, uint16_t port,
                        void (*on_done)(void *owner), void *owner)
{
    struct dial *dial = malloc(sizeof *dial);
    if (!dial)
        return NULL;
    *dial = (struct dial){
        .count = lookup->count,
        .last_was_ipv4 = !address_is_ipv4(&lookup->addresses[0]),
        .port = port,
        .timer = evtimer_new(loop, on_timer, dial),
        .result = -EINPROGRESS,
        .on_done = on_done,
        .owner = owner,
    };
    for (size_t i = 0; i < lookup->count; i++)
        dial->attempts[i] = (struct attempt){ dial, lookup->addresses[i], .fd = -1 };
    if (dial->timer)
        event_active(dial->timer, EV_TIMEOUT, 0);
    else
        dial_free(&dial);
    return dial;
}

int dial_take(struct dial *dial)
{
    return dial->result < 0 ? dial->result : take_fd(&dial->result);
}

void dial_free(struct dial **owned)
{
    struct dial *dial = take_ptr(owned);
    if (!dial)
        return;
    for (size_t i = 0; i < dial->count; i++)
        end_attempt(&dial->attempts[i]);
    free_event(&dial->timer);
    close_fd(&dial->result);
    free(dial);
}
