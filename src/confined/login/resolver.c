#include "confined/login/resolver.h"

#include "host/state/box.h"
#include "lib/base/fd.h"
#include "lib/confine/self.h"

#include <netdb.h>
#include <string.h>

#define CONNECT_TIME_LIMIT_S 10

static int connect_to(const struct addrinfo *address)
{
    const struct timeval limit = { .tv_sec = CONNECT_TIME_LIMIT_S };
    AUTO_CLOSE int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) < 0 ||
        connect(fd, address->ai_addr, address->ai_addrlen) < 0)
        return errno == EINPROGRESS ? -ETIMEDOUT : last_errno();
    return take_fd(&fd);
}

static int resolve_and_connect(const char *host, const char *port, struct error *err)
{
    const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
    struct addrinfo *addresses;
    int result = getaddrinfo(host, port, &hints, &addresses);
    if (result != 0)
        return fail(err, -EHOSTUNREACH, "cannot find %s: %s", host, gai_strerror(result));
    int fd = -EHOSTUNREACH;
    for (const struct addrinfo *address = addresses; address && fd < 0; address = address->ai_next)
        fd = connect_to(address);
    freeaddrinfo(addresses);
    return fd < 0 ? fail(err, fd, "cannot connect to %s port %s: %m", host, port) : fd;
}

/* Runs in the child. Gives the connected socket. */
static int connect_when_asked(int channel, struct route *route, struct error *err)
{
    char host[NI_MAXHOST + 1], port[NI_MAXSERV], start;
    snprintf(host, sizeof host, "%s", route->dial_host);
    snprintf(port, sizeof port, "%u", route->dial_port);
    /* This wipes the child's copy of the proxy's URL, which may hold a password. */
    route_free(route);
    TRY(confine_resolver(box_choose_uid(), err));
    if (fd_read_exactly(channel, &start, 1) < 0)
        return fail(err, -EPIPE, "no request came");
    return resolve_and_connect(host, port, err);
}

/* The child answers with one message: either the socket, or the reason for its failure. */
int resolver_fork(struct route *route, struct subprocess *resolver, struct error *err)
{
    TRY(subprocess_fork(resolver, err));
    if (resolver->pid > 0)
        return 0;
    int socket = connect_when_asked(resolver->channel, route, err);
    const char *reason = socket < 0 ? err->text : "";
    _exit(fd_send_with(resolver->channel, reason, strlen(reason) + 1, &socket, socket >= 0) < 0);
}

int resolver_connect(struct subprocess *resolver, struct error *err)
{
    char reason[sizeof err->text] = { 0 };
    int fds[FDS_PER_MESSAGE];
    size_t fd_count = 0;
    /* If the resolver has failed already, this write fails too, and its answer says why. */
    fd_write_all(resolver->channel, "", 1);
    fd_receive_with(resolver->channel, reason, sizeof reason - 1, fds, &fd_count);
    /* A name server may have taken over the resolver, so end it before the socket is used. */
    subprocess_end(resolver);
    if (fd_count == 1)
        return fds[0];
    while (fd_count > 0)
        close(fds[--fd_count]);
    return fail(err, -EIO, "%s",
                reason[0] ? reason : "the resolver of " LOGIN_PROGRAM " gave no answer");
}
