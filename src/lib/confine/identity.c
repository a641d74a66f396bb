#include "lib/confine/identity.h"

#include <grp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

int identity_assume(uid_t uid, struct error *err)
{
    if (uid == 0)
        return fail(err, -EPERM, "a box that another user made cannot be used by root");
    if (setgroups(0, NULL) < 0 || setresgid(uid, uid, uid) < 0 || setresuid(uid, uid, uid) < 0)
        return fail(err, -errno, "cannot leave root for uid %u: %m; run as an ordinary user", uid);
    return 0;
}

int memory_protect(struct error *err)
{
    const struct rlimit no_core = { 0, 0 };
    if (setrlimit(RLIMIT_CORE, &no_core) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
        return fail(err, -errno, "cannot turn off core dumps: %m");
    return 0;
}
