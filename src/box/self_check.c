/* The containment checks that run at every start. A command can do no more than init does here. */
#include "box/init.h"
#include "lib/base/text.h"

#include <linux/capability.h>
#include <net/if.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

/* Some kernels put idle tunnel devices in every namespace; without capabilities they stay down. */
static bool only_loopback(void)
{
    static const char *const idle[] = {
        "tunl0", "sit0", "gre0", "gretap0", "erspan0", "ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0",
    };
    struct if_nameindex *interfaces = if_nameindex();
    bool alone = interfaces != NULL;
    for (const struct if_nameindex *at = interfaces; alone && at->if_name; at++) {
        alone = text_equal(at->if_name, "lo");
        for (size_t i = 0; i < COUNT(idle); i++)
            alone |= text_equal(at->if_name, idle[i]);
    }
    if (interfaces)
        if_freenameindex(interfaces);
    return alone;
}

static bool unprivileged(void)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = { 0 };
    return geteuid() != 0 && syscall(SYS_capget, &header, held) == 0 && !held[0].effective &&
           !held[1].effective && !held[0].inheritable && !held[1].inheritable &&
           prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1;
}

static bool cannot_mount(void)
{
    return mount("tmpfs", BOX_RUNTIME, "tmpfs", 0, NULL) < 0 &&
           unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0;
}

unsigned init_self_check(void)
{
    return (unsigned)only_loopback() << CHECK_ONLY_LOOPBACK |
           (unsigned)unprivileged() << CHECK_UNPRIVILEGED |
           (unsigned)cannot_mount() << CHECK_CANNOT_MOUNT;
}
