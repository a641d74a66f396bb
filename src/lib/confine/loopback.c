/* Setting up loopback in a new network namespace. */
#include "lib/base/cleanup.h"
#include "lib/confine/identity.h"

#include <arpa/inet.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/ioctl.h>

int loopback_add_range(uint32_t address, uint8_t prefix_bits, struct error *err)
{
    const struct {
        struct nlmsghdr header;
        struct ifaddrmsg interface;
        struct rtattr attribute;
        in_addr_t address;
    } request = {
        { sizeof request, RTM_NEWADDR, NLM_F_REQUEST | NLM_F_CREATE | NLM_F_ACK },
        { AF_INET, prefix_bits, 0, RT_SCOPE_HOST, if_nametoindex("lo") },
        { RTA_LENGTH(sizeof(in_addr_t)), IFA_LOCAL },
        htonl(address),
    };
    struct {
        struct nlmsghdr header;
        struct nlmsgerr result;
    } reply = { .result.error = -EBADMSG };
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (fd < 0 || write(fd, &request, sizeof request) < 0 || read(fd, &reply, sizeof reply) < 0)
        reply.result.error = -errno;
    if (reply.result.error != 0)
        return fail(err, reply.result.error, "cannot give loopback its address: %m");
    return 0;
}

int loopback_add_address(struct error *err)
{
    return loopback_add_range(INADDR_LOOPBACK + 1, 8, err);
}

int loopback_enable(struct error *err)
{
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq up = { .ifr_name = "lo", .ifr_flags = IFF_UP };
    if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &up) < 0)
        return fail(err, -errno, "cannot bring up loopback: %m");
    return loopback_add_address(err);
}
