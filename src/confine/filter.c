#include "confine/filter.h"

#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>

int filter_load(const struct sock_fprog *filter, struct error *err)
{
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, filter) < 0)
        return fail(err, -errno,
                    "cannot load a seccomp filter: %m; Cordon needs a kernel with "
                    "CONFIG_SECCOMP_FILTER, and no outer sandbox that forbids it");
    return 0;
}
