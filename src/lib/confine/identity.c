#include "lib/confine/identity.h"

#include "lib/base/file.h"

#include <arpa/inet.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

int identity_assume(uid_t uid, struct error *err)
{
    if (uid == 0)
        return fail(err, -EPERM, "a box that another user made cannot be used by root");
    if (setgroups(0, NULL) < 0 || setresgid(uid, uid, uid) < 0 || setresuid(uid, uid, uid) < 0)
        return fail(err, -errno, "cannot leave root for uid %u: %m; run as an ordinary user", uid);
    return 0;
}

static int namespaces_refused(struct error *err, int code)
{
    return fail(err, code,
                "cannot use user namespaces: %m. Allow them (sysctl user.max_user_namespaces and "
                "kernel.unprivileged_userns_clone; on Ubuntu, Cordon's AppArmor profile); "
                "`cordon doctor` gives the exact fix");
}

static int write_map(const char *file, unsigned inside, unsigned outside)
{
    char line[48];
    snprintf(line, sizeof line, "%u %u 1\n", inside, outside);
    return file_write_existing(AT_FDCWD, file, line);
}

int namespaces_map(uid_t outside_uid, gid_t outside_gid, uid_t inside, struct error *err)
{
    /* The kernel gives root the id map files of a process that is not dumpable. */
    int was_dumpable = prctl(PR_GET_DUMPABLE);
    prctl(PR_SET_DUMPABLE, 1);
    int result = file_write_existing(AT_FDCWD, "/proc/self/setgroups", "deny");
    if (result == 0 || result == -ENOENT)
        result = write_map("/proc/self/uid_map", inside, outside_uid);
    if (result == 0)
        result = write_map("/proc/self/gid_map", inside, outside_gid);
    prctl(PR_SET_DUMPABLE, was_dumpable == 1);
    return result < 0 ? namespaces_refused(err, result) : 0;
}

int namespaces_enter(int flags, uid_t inside, struct error *err)
{
    uid_t uid = geteuid();
    gid_t gid = getegid();
    if (unshare(CLONE_NEWUSER | flags) < 0)
        return namespaces_refused(err, -errno);
    return namespaces_map(uid, gid, inside, err);
}

pid_t namespaces_fork(int flags, struct error *err)
{
    long pid = syscall(SYS_clone, CLONE_NEWUSER | flags | SIGCHLD, NULL, NULL, NULL, NULL);
    return pid < 0 ? namespaces_refused(err, -errno) : (pid_t)pid;
}

int loopback_add_address(struct error *err)
{
    const struct {
        struct nlmsghdr header;
        struct ifaddrmsg interface;
        struct rtattr attribute;
        in_addr_t address;
    } request = {
        { sizeof request, RTM_NEWADDR, NLM_F_REQUEST | NLM_F_CREATE | NLM_F_ACK },
        { AF_INET, 8, 0, RT_SCOPE_HOST, if_nametoindex("lo") },
        { RTA_LENGTH(sizeof(in_addr_t)), IFA_LOCAL },
        htonl(INADDR_LOOPBACK + 1),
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

int loopback_enable(struct error *err)
{
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq up = { .ifr_name = "lo", .ifr_flags = IFF_UP };
    if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &up) < 0)
        return fail(err, -errno, "cannot bring up loopback: %m");
    return loopback_add_address(err);
}

static bool is_among(uint32_t capabilities, int capability)
{
    return capability < 32 && capabilities & 1U << capability;
}

int capabilities_keep(uint32_t kept, struct error *err)
{
    /* The kernel may know more capabilities than our headers, so count up until it refuses. */
    for (int capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; capability++)
        if (!is_among(kept, capability) && prctl(PR_CAPBSET_DROP, capability) < 0)
            return fail(err, -errno, "cannot drop capability %d: %m", capability);
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { { kept, kept, kept } };
    if (syscall(SYS_capset, &header, sets) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail(err, -errno, "cannot drop capabilities: %m");
    for (int capability = 0; capability < 32; capability++)
        if (is_among(kept, capability) &&
            prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0) < 0)
            return fail(err, -errno, "cannot keep capability %d: %m", capability);
    return 0;
}

int capabilities_set(uint32_t permitted, uint32_t effective)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { { effective, permitted } };
    return syscall(SYS_capset, &header, sets) < 0 ? last_errno() : 0;
}

int capabilities_keep_in_reserve(uint32_t reserve, struct error *err)
{
    /* The kernel may know more capabilities than our headers, so count up until it refuses. */
    int dropped = 0;
    while (prctl(PR_CAPBSET_DROP, dropped) == 0)
        dropped++;
    if (errno != EINVAL || dropped == 0 || capabilities_set(reserve, 0) < 0 ||
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return fail(err, -errno, "cannot drop capabilities: %m");
    return 0;
}

int capabilities_drop(struct error *err)
{
    return capabilities_keep_in_reserve(0, err);
}

int memory_protect(struct error *err)
{
    const struct rlimit no_core = { 0, 0 };
    if (setrlimit(RLIMIT_CORE, &no_core) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
        return fail(err, -errno, "cannot turn off core dumps: %m");
    return 0;
}

void identity_leave_namespace_root(void)
{
    /* /proc/sys/kernel belongs to the host's root. If it shows another uid, we are not that
     * root. */
    struct stat status;
    if (geteuid() == 0 && stat("/proc/sys/kernel", &status) == 0 && status.st_uid != 0 &&
        namespaces_enter(0, ORDINARY_UID, NULL) == 0)
        capabilities_drop(NULL);
}
