/* The containment checks that run at every start, in a child that is confined as the command will
 * be. */
#include "base/file.h"
#include "base/spawn.h"
#include "base/text.h"
#include "confine/filter.h"
#include "confine/identity.h"
#include "init/init.h"

#include <linux/capability.h>
#include <net/if.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

int init_confine_job(const struct platform *platform, struct error *err)
{
    if (!platform->confines_jobs)
        return 0;
    TRY(capabilities_drop(err));
    return filter_load(&filter_guest, err);
}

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
    return geteuid() != 0 && syscall(SYS_capget, &header, held) == 0 && !held[0].permitted &&
           !held[1].permitted && prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1;
}

static bool cannot_mount(void)
{
    return mount("tmpfs", BOX_RUNTIME, "tmpfs", 0, NULL) < 0 &&
           unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0;
}

static unsigned run_checks(void)
{
    return (unsigned)only_loopback() << CHECK_ONLY_LOOPBACK |
           (unsigned)unprivileged() << CHECK_UNPRIVILEGED |
           (unsigned)cannot_mount() << CHECK_CANNOT_MOUNT;
}

unsigned init_self_check(const struct platform *platform)
{
    if (!platform->confines_jobs)
        return run_checks();
    pid_t child = fork();
    if (child == 0)
        _exit(init_confine_job(platform, NULL) < 0 ? 0 : (int)run_checks());
    int code = child < 0 ? 0 : spawn_wait(child);
    return code > 0 && code < 1 << CHECK_COUNT ? (unsigned)code : 0;
}
