/* Containers find each other through Docker's name server. It listens on a random port in each
 * container, and runs iptables there to redirect port 53. A box's kernel has no such redirection,
 * so this takes the call, and leaves a process that relays the packets. */
#include "box/containers/containers.h"
#include "lib/base/say.h"
#include "lib/base/spawn.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/wire/sockets.h"

#include <poll.h>

#define SERVER_TEXT "127.0.0.11:"
#define SERVER_ADDRESS 0x7f00000bU
#define DNS_PORT 53
#define QUERIES_MAX 1024
#define IDLE_CHECK_MS 2000

struct packet {
    uint16_t id;
    uint8_t rest[4094];
};

/* Two clients may choose one id, so the server is given the query's place in a table instead. */
struct query {
    struct sockaddr_in client;
    uint16_t id;
};

static int bind_port(uint16_t port)
{
    const struct sockaddr_in address = socket_address(SERVER_ADDRESS, port);
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (const void *)&address, sizeof address) < 0)
        return last_errno();
    return take_fd(&fd);
}

static void relay_packet(int fd, const struct sockaddr_in *server)
{
    static struct query queries[QUERIES_MAX];
    static uint16_t next;
    struct packet packet;
    struct sockaddr_in from = { 0 }, to = *server;
    socklen_t from_len = sizeof from;
    ssize_t len = recvfrom(fd, &packet, sizeof packet, 0, (void *)&from, &from_len);
    if (len < (ssize_t)sizeof packet.id)
        return;
    if (from.sin_port == server->sin_port && from.sin_addr.s_addr == server->sin_addr.s_addr) {
        const struct query *query = &queries[packet.id % QUERIES_MAX];
        to = query->client;
        packet.id = query->id;
    } else {
        queries[next % QUERIES_MAX] = (struct query){ from, packet.id };
        packet.id = next++;
    }
    sendto(fd, &packet, (size_t)len, 0, (const void *)&to, sizeof to);
}

/* The server's port is free once the container has stopped. */
static void relay(int fd, uint16_t port)
{
    const struct sockaddr_in server = socket_address(SERVER_ADDRESS, port);
    for (;;) {
        while (poll(&(struct pollfd){ fd, POLLIN }, 1, IDLE_CHECK_MS) > 0)
            relay_packet(fd, &server);
        AUTO_CLOSE int probe = bind_port(port);
        if (probe != -EADDRINUSE)
            return;
    }
}

/* Every other call succeeds and does nothing. Docker takes any output for a failure. */
int resolver_main(char **argv)
{
    char **protocol = option_value(argv, "-p"), **target = option_value(argv, "--to-destination");
    const char *port_text = target ? text_after(*target, SERVER_TEXT) : NULL;
    uint64_t port;
    if (!protocol || !text_equal(*protocol, "udp") || !port_text ||
        parse_number(port_text, UINT16_MAX, &port) < 0)
        return EXIT_SUCCESS;
    AUTO_CLOSE int fd = bind_port(DNS_PORT);
    pid_t child = fd < 0 ? -1 : fork();
    if (child < 0) {
        say("cannot relay the container's DNS queries: %m");
        return EXIT_FAILURE;
    }
    if (child == 0 && setsid() >= 0 && fds_arrange(NULL, 0, &fd) == 0)
        relay(fd, (uint16_t)port);
    return EXIT_SUCCESS;
}
