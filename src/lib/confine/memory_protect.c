#include "lib/confine/identity.h"

#include <sys/prctl.h>
#include <sys/resource.h>

int memory_protect(struct error *err)
{
    const struct rlimit no_core = { 0, 0 };
    if (setrlimit(RLIMIT_CORE, &no_core) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
        return fail(err, -errno, "cannot turn off core dumps: %m");
    return 0;
}
