/* The lab's network namespace. Only children of the verifier enter it: a process cannot leave a
 * user namespace, and some sandboxes work only outside one. */
#include "lib/base/fd.h"
#include "lib/base/spawn.h"
#include "lib/confine/identity.h"
#include "services/verify/lab.h"

#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

#define INTERFACE "canary0"
/* 192.0.2.1, which is kept for documentation and routed nowhere. */
#define UNUSED_ADDRESS 0xc0000201

/* Opens descriptors into FDS, and returns their number. */
typedef int fd_job(const struct lab *lab, const int *arguments, int *fds, struct error *err);

/* Runs JOB in a child, and takes the descriptors that it opened. */
static int run_in_child(fd_job *job, const struct lab *lab, const int *arguments,
                        int fds[FDS_PER_MESSAGE], struct error *err)
{
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = -1;
    struct error failure = { 0 };
    pid_t pid = fd_pair(&ours, &theirs) < 0 ? -1 : fork();
    if (pid < 0)
        return fail(err, -errno, "cannot start a process: %m");
    if (pid == 0) {
        int count = job(lab, arguments, fds, &failure);
        _exit(fd_send_with(theirs, &failure, sizeof failure, fds, count < 0 ? 0 : count) < 0);
    }
    close_fd(&theirs);
    spawn_wait(pid);
    size_t count = 0;
    fd_receive_with(ours, &failure, sizeof failure, fds, &count);
    return count > 0 ? (int)count
                     : fail(err, failure.code, "%.*s", (int)sizeof failure.text - 1, failure.text);
}

static int add_interface(const char *kind)
{
    struct {
        struct nlmsghdr header;
        struct ifinfomsg link;
        struct rtattr name_header;
        char name[sizeof INTERFACE];
        struct rtattr info_header, kind_header;
        char kind[8];
    } request = {
        .header = { sizeof request, RTM_NEWLINK, NLM_F_REQUEST | NLM_F_CREATE },
        .link = { .ifi_flags = IFF_UP, .ifi_change = IFF_UP },
        .name_header = { RTA_LENGTH(sizeof request.name), IFLA_IFNAME },
        .name = INTERFACE,
        .info_header = { RTA_LENGTH(RTA_LENGTH(sizeof request.kind)), IFLA_LINKINFO },
        .kind_header = { RTA_LENGTH(sizeof request.kind), IFLA_INFO_KIND },
    };
    snprintf(request.kind, sizeof request.kind, "%s", kind);
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    TRY(fd_write_all(fd, &request, sizeof request));
    return if_nametoindex(INTERFACE) ? 0 : -ENODEV;
}

/* Any kind of interface will do, and kernels differ in which they have. */
static int make_interface(struct in_addr address, struct error *err)
{
    static const char *const kinds[] = { "dummy", "bridge", "veth" };
    int result = -ENODEV;
    for (size_t i = 0; i < COUNT(kinds) && result < 0; i++)
        result = add_interface(kinds[i]);
    if (result < 0)
        return fail(err, result, "cannot make a network interface; as root, `modprobe dummy`");
    struct ifreq own = { .ifr_name = INTERFACE }, mask = own;
    *(struct sockaddr_in *)&own.ifr_addr = (struct sockaddr_in){ AF_INET, 0, address };
    *(struct sockaddr_in *)&mask.ifr_addr = (struct sockaddr_in){ AF_INET, 0, { UINT32_MAX } };
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (ioctl(fd, SIOCSIFADDR, &own) < 0 || ioctl(fd, SIOCSIFNETMASK, &mask) < 0)
        return fail(err, -errno, "cannot make a network interface: %m");
    return 0;
}

static int make_namespaces(const struct lab *lab, const int *unused, int *fds, struct error *err)
{
    bool is_root = geteuid() == 0;
    uid_t uid = geteuid();
    gid_t gid = getegid();
    if (unshare(CLONE_NEWNET | (is_root ? 0 : CLONE_NEWUSER)) < 0)
        return fail(err, -errno, "cannot make a network namespace: %m");
    if (!is_root)
        TRY(namespaces_map(uid, gid, uid, err));
    TRY(loopback_enable(err));
    TRY(make_interface(lab->address, err));
    fds[0] = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    fds[1] = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC);
    return is_root ? 1 : 2;
}

static bool find_host_address(struct in_addr *address)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) < 0)
        return false;
    bool found = false;
    for (const struct ifaddrs *entry = all; entry && !found; entry = entry->ifa_next) {
        found = (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP && entry->ifa_addr &&
                entry->ifa_addr->sa_family == AF_INET;
        if (found)
            *address = ((const struct sockaddr_in *)entry->ifa_addr)->sin_addr;
    }
    freeifaddrs(all);
    return found;
}

/* The lab uses the host's own address. A sandbox that a daemon starts joins the host's network, not
 * the lab's; with this address, its probe still connects only to this machine. */
void lab_network_open(struct lab *lab)
{
    lab->address.s_addr = htonl(UNUSED_ADDRESS);
    lab->address_is_hosts = find_host_address(&lab->address);
    int fds[FDS_PER_MESSAGE] = { -1, -1 };
    if (run_in_child(make_namespaces, lab, NULL, fds, &lab->why_no_network) > 0) {
        lab->network = fds[0];
        lab->users = fds[1];
    }
}

int lab_enter(const struct lab *lab, struct error *err)
{
    if (lab->network < 0)
        return 0;
    if ((lab->users >= 0 && setns(lab->users, CLONE_NEWUSER) < 0) ||
        setns(lab->network, CLONE_NEWNET) < 0 || unshare(CLONE_NEWNS) < 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        return fail(err, -errno, "cannot enter the run's namespaces: %m");
    return 0;
}

static int make_socket(const struct lab *lab, const int *arguments, int *fds, struct error *err)
{
    TRY(lab_enter(lab, err));
    fds[0] = socket(arguments[0], arguments[1], 0);
    return fds[0] < 0 ? fail(err, -errno, "cannot make a socket: %m") : 1;
}

int lab_socket(const struct lab *lab, int family, int type, struct error *err)
{
    int fds[FDS_PER_MESSAGE] = { -1 };
    TRY(run_in_child(make_socket, lab, (const int[]){ family, type }, fds, err));
    return fds[0];
}
