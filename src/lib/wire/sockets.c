#include "lib/wire/sockets.h"

#include "lib/wire/stream.h"

#include <netinet/tcp.h>

struct acceptor {
    int listening;
    struct event *ready;
    struct event *retry_timer;
    void (*on_connection)(void *owner, int fd);
    void *owner;
};

static const int on = 1;

struct sockaddr_in socket_address(in_addr_t address, uint16_t port)
{
    return (struct sockaddr_in){ AF_INET, htons(port), { htonl(address) } };
}

static int new_socket(const struct sockaddr *address)
{
    return socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

/* A relay passes on whole writes; holding small ones back would only delay them. */
static void send_at_once(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

int socket_listen(const void *address, socklen_t len)
{
    AUTO_CLOSE int fd = new_socket(address);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        bind(fd, address, len) < 0 || listen(fd, SOMAXCONN) < 0)
        return last_errno();
    return take_fd(&fd);
}

int socket_listen_at(in_addr_t address, uint16_t port)
{
    struct sockaddr_in local = socket_address(address, port);
    return socket_listen(&local, sizeof local);
}

int socket_reserve(in_addr_t address, uint16_t *port)
{
    struct sockaddr_in local = socket_address(address, 0);
    struct sockaddr *generic = (struct sockaddr *)&local;
    AUTO_CLOSE int fd = new_socket(generic);
    /* The option comes last, or the bind could choose a port that another such socket has. */
    if (fd < 0 || bind(fd, generic, sizeof local) < 0 ||
        getsockname(fd, generic, &(socklen_t){ sizeof local }) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0)
        return last_errno();
    *port = ntohs(local.sin_port);
    return take_fd(&fd);
}

int socket_dial(const void *address, socklen_t len)
{
    AUTO_CLOSE int fd = new_socket(address);
    if (fd < 0 || (connect(fd, address, len) < 0 && errno != EINPROGRESS))
        return last_errno();
    send_at_once(fd);
    return take_fd(&fd);
}

static void on_retry(evutil_socket_t fd, short what, void *context)
{
    event_add(((struct acceptor *)context)->ready, NULL);
}

static void on_ready(evutil_socket_t listening, short what, void *context)
{
    static const struct timeval rest = { .tv_usec = 100000 };
    struct acceptor *acceptor = context;
    int fd = accept4(listening, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0) {
        send_at_once(fd);
        acceptor->on_connection(acceptor->owner, fd);
    } else if (errno != EAGAIN && errno != ECONNABORTED) {
        /* Out of descriptors: the socket stays ready, and trying again at once would spin. */
        event_del(acceptor->ready);
        event_add(acceptor->retry_timer, &rest);
    }
}

struct acceptor *acceptor_new(struct event_base *loop, int listening,
                              void (*on_connection)(void *owner, int fd), void *owner)
{
    struct acceptor *acceptor = listening < 0 ? NULL : malloc(sizeof *acceptor);
    if (!acceptor) {
        close_fd(&listening);
        return NULL;
    }
    *acceptor = (struct acceptor){
        listening,
        event_new(loop, listening, EV_READ | EV_PERSIST, on_ready, acceptor),
        evtimer_new(loop, on_retry, acceptor),
        on_connection,
        owner,
    };
    if (!acceptor->ready || !acceptor->retry_timer || event_add(acceptor->ready, NULL) < 0)
        acceptor_free(&acceptor);
    return acceptor;
}

void acceptor_free(struct acceptor **owned)
{
    struct acceptor *acceptor = take_ptr(owned);
    if (!acceptor)
        return;
    free_event(&acceptor->ready);
    free_event(&acceptor->retry_timer);
    close_fd(&acceptor->listening);
    free(acceptor);
}
