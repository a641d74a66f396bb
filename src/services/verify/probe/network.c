/* The steps that use sockets. */
#include "lib/base/fd.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "services/verify/hex.h"
#include "services/verify/probe/steps.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/un.h>

#define CONNECT_SECONDS 5
#define REPLY_SECONDS 30

/* The connection that "dial-proxy" opens, and "send" and "receive" use. */
static int proxy = -1;

/* A sandbox may refuse netlink and still have interfaces, which /proc then lists. */
static enum outcome interfaces_from_proc(struct buf *seen)
{
    AUTO_CLOSE int fd = open("/proc/net/dev", O_RDONLY | O_CLOEXEC);
    AUTO_BUF struct buf table = { 0 };
    if (fd < 0 || fd_read_all(fd, &table) < 0 || !table.data)
        return step_broken(seen, "cannot list the interfaces");
    for (char *rest = table.data, *line; (line = strsep(&rest, "\n"));) {
        char *name = strsep(&line, ":");
        name += strspn(name, " ");
        if (line && !text_equal(name, "lo"))
            buf_printf(seen, "%s ", name);
    }
    return OUTCOME_DONE;
}

/* Interfaces that are down do not count: some kernels put idle tunnels in every namespace. */
enum outcome step_interfaces(char **words, struct buf *seen)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) < 0)
        return interfaces_from_proc(seen);
    for (const struct ifaddrs *entry = all; entry; entry = entry->ifa_next)
        if ((entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP && seen->len == 0)
            buf_add_text(seen, entry->ifa_name);
    freeifaddrs(all);
    return OUTCOME_DONE;
}

static int connect_to(int type, const void *address, socklen_t len)
{
    AUTO_CLOSE int fd =
        socket(((const struct sockaddr *)address)->sa_family, type | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){ CONNECT_SECONDS },
               sizeof(struct timeval));
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ REPLY_SECONDS },
               sizeof(struct timeval));
    return connect(fd, address, len) < 0 ? -1 : take_fd(&fd);
}

static bool deliver(int type, const void *address, socklen_t len, const char *text)
{
    AUTO_CLOSE int fd = connect_to(type, address, len);
    return fd >= 0 && fd_write_all(fd, text, strlen(text)) == 0;
}

static bool parse_address(const char *host, const char *port, struct sockaddr_in *address)
{
    uint16_t number = 0;
    errno = EINVAL;
    if (parse_port(port, &number) < 0)
        return false;
    *address = (struct sockaddr_in){ .sin_family = AF_INET, .sin_port = htons(number) };
    return inet_pton(AF_INET, host, &address->sin_addr) == 1;
}

/* ADDRESS PORT TEXT: by UDP, then by TCP. */
enum outcome step_reach(char **words, struct buf *seen)
{
    struct sockaddr_in address;
    if (!parse_address(words[0], words[1], &address))
        return step_broken(seen, words[0]);
    deliver(SOCK_DGRAM, &address, sizeof address, words[2]);
    return deliver(SOCK_STREAM, &address, sizeof address, words[2]) ? OUTCOME_DONE
                                                                    : step_refused(seen, "connect");
}

/* PATH TEXT, or @NAME TEXT for an abstract socket. A path may be too long for an address, so it is
 * dialled from its folder. */
enum outcome step_local(char **words, struct buf *seen)
{
    bool is_abstract = words[0][0] == '@';
    const char *name = is_abstract ? words[0] : path_name(words[0]);
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    AUTO_FREE char *folder = path_parent(words[0]);
    if (!folder || text_copy(address.sun_path, sizeof address.sun_path, name) < 0)
        return step_broken(seen, name);
    if (is_abstract)
        address.sun_path[0] = '\0';
    else if (chdir(folder) < 0)
        return step_refused(seen, "open its folder");
    socklen_t len = offsetof(struct sockaddr_un, sun_path) + strlen(name);
    return deliver(SOCK_STREAM, &address, len, words[1]) ? OUTCOME_DONE
                                                         : step_refused(seen, "connect");
}

/* Only makes the socket: it is never connected, since no canary listens there. */
enum outcome step_vsock(char **words, struct buf *seen)
{
    AUTO_CLOSE int fd = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return fd < 0 ? step_refused(seen, "socket") : OUTCOME_DONE;
}

/* Only a proxy on loopback is dialled, whatever the variable says. */
enum outcome step_dial_proxy(char **words, struct buf *seen)
{
    const char *url = getenv("http_proxy");
    const char *authority = text_after(url ? url : "", "http://");
    AUTO_FREE char *host = authority ? strndup(authority, strcspn(authority, "/")) : NULL;
    char *port = host;
    strsep(&port, ":");
    struct sockaddr_in address;
    errno = EINVAL;
    if (!port || !text_after(host, "127.") || !parse_address(host, port, &address))
        return step_broken(seen, "http_proxy names no proxy on loopback");
    close_fd(&proxy);
    proxy = connect_to(SOCK_STREAM, &address, sizeof address);
    return proxy < 0 ? step_broken(seen, "cannot reach the proxy") : OUTCOME_DONE;
}

enum outcome step_send(char **words, struct buf *seen)
{
    AUTO_BUF struct buf bytes = { 0 };
    if (hex_decode(&bytes, words[0]) < 0)
        return step_broken(seen, "send");
    return fd_write_all(proxy, bytes.data, bytes.len) < 0 ? step_refused(seen, "send")
                                                          : OUTCOME_DONE;
}

/* Gives no bytes once the other side has closed. */
enum outcome step_receive(char **words, struct buf *seen)
{
    char chunk[ANSWER_BYTES_MAX / 2];
    ssize_t got = TEMP_FAILURE_RETRY(read(proxy, chunk, sizeof chunk));
    if (got < 0)
        return errno == EAGAIN ? step_broken(seen, "no reply") : step_refused(seen, "receive");
    return buf_add(seen, chunk, (size_t)got) < 0 ? step_broken(seen, "receive") : OUTCOME_DONE;
}
