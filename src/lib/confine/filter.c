#include "lib/confine/filter.h"

#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

static int load(const struct sock_fprog *filter, unsigned flags, struct error *err)
{
    int result = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, filter);
    if (result < 0)
        return fail(err, -errno,
                    "cannot load a seccomp filter: %m; Cordon needs a kernel with "
                    "CONFIG_SECCOMP_FILTER, and no outer sandbox that forbids it");
    return result;
}

int filter_load(const struct sock_fprog *filter, struct error *err)
{
    return load(filter, 0, err);
}

int filter_listen(const struct sock_fprog *filter, struct error *err)
{
    return load(filter, SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
                err);
}
