/* Dropping capabilities. */
#include "lib/confine/identity.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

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
