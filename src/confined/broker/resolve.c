#include "confined/broker/resolve.h"

#include "lib/base/fd.h"
#include "lib/base/text.h"

#include <ifaddrs.h>
#include <netdb.h>
#include <pthread.h>

#define THREADS_MAX 32

static TAILQ_HEAD(, lookup) waiting = TAILQ_HEAD_INITIALIZER(waiting);
static size_t threads;
/* A thread returns its finished look-up to the loop by writing the pointer to this pipe. */
static int finished = -1;

static bool read_address(const struct sockaddr *socket_address, struct address *address)
{
    int family = socket_address ? socket_address->sa_family : AF_UNSPEC;
    if (family == AF_INET)
        *address = address_from_ipv4(&((const struct sockaddr_in *)socket_address)->sin_addr);
    if (family == AF_INET6)
        memcpy(address, &((const struct sockaddr_in6 *)socket_address)->sin6_addr, sizeof *address);
    return family == AF_INET || family == AF_INET6;
}

static const char *find_addresses(struct lookup *lookup)
{
    struct addrinfo *found;
    int code =
        getaddrinfo(lookup->host, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found);
    if (code != 0)
        return code == EAI_SYSTEM ? strerror(errno) : gai_strerror(code);
    for (struct addrinfo *one = found; one && lookup->count < ADDRESSES_MAX; one = one->ai_next)
        lookup->count += read_address(one->ai_addr, &lookup->addresses[lookup->count]);
    freeaddrinfo(found);
    return lookup->count > 0 ? NULL : "it has no address";
}

/* Asked each time, because a machine's addresses change. */
static const char *mark_own(struct lookup *lookup)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) < 0)
        return errno == EMFILE || errno == ENFILE ? strerror(errno)
                                                  : "this machine's own addresses cannot be listed";
    for (struct ifaddrs *interface = interfaces; interface; interface = interface->ifa_next) {
        struct address own;
        for (size_t i = 0; i < lookup->count && read_address(interface->ifa_addr, &own); i++)
            lookup->is_own[i] |= memcmp(&own, &lookup->addresses[i], sizeof own) == 0;
    }
    freeifaddrs(interfaces);
    return NULL;
}

bool address_is_own(const struct address *address)
{
    struct lookup lookup = { .addresses = { *address }, .count = 1 };
    return mark_own(&lookup) || lookup.is_own[0];
}

static void *look_up(void *context)
{
    struct lookup *lookup = context;
    lookup->failure = find_addresses(lookup);
    if (!lookup->failure)
        lookup->failure = mark_own(lookup);
    fd_write_all(finished, &context, sizeof context);
    return NULL;
}

static void start_waiting(void)
{
    for (struct lookup *lookup; threads < THREADS_MAX && (lookup = TAILQ_FIRST(&waiting));) {
        TAILQ_REMOVE(&waiting, lookup, entry);
        lookup->waits_for_thread = false;
        threads++;
        pthread_t thread;
        void *context = lookup;
        if (pthread_create(&thread, NULL, look_up, context) == 0) {
            pthread_detach(thread);
        } else {
            lookup->failure = "no thread can be started for it";
            fd_write_all(finished, &context, sizeof context);
        }
    }
}

static void on_finished(evutil_socket_t fd, short what, void *unused)
{
    void *context;
    if (fd_read_exactly(fd, &context, sizeof context) < 0)
        return;
    struct lookup *lookup = context;
    lookup->done = true;
    threads--;
    start_waiting();
    if (lookup->on_done)
        lookup->on_done(lookup->owner);
    else
        free(lookup);
}

int resolver_start(struct event_base *loop, struct error *err)
{
    int results;
    if (fd_pipe(&results, &finished) < 0)
        return fail(err, -errno, "cannot make a pipe: %m");
    struct event *event = event_new(loop, results, EV_READ | EV_PERSIST, on_finished, NULL);
    return event && event_add(event, NULL) == 0 ? 0 : fail_memory(err);
}

struct lookup *lookup_start(const char *host, void (*on_done)(void *owner), void *owner)
{
    struct lookup *lookup = malloc(sizeof *lookup);
    if (!lookup)
        return NULL;
    *lookup = (struct lookup){ .on_done = on_done, .owner = owner, .waits_for_thread = true };
    text_copy(lookup->host, sizeof lookup->host, host);
    TAILQ_INSERT_TAIL(&waiting, lookup, entry);
    start_waiting();
    return lookup;
}

void lookup_free(struct lookup **owned)
{
    struct lookup *lookup = take_ptr(owned);
    if (!lookup)
        return;
    if (lookup->waits_for_thread)
        TAILQ_REMOVE(&waiting, lookup, entry);
    if (lookup->waits_for_thread || lookup->done)
        free(lookup);
    else
        lookup->on_done = NULL;
}
