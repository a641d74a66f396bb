#include "lib/confine/identity.h"

#include <grp.h>
#include <unistd.h>

int identity_assume(uid_t uid, struct error *err)
{
    if (uid == 0)
        return fail(err, -EPERM, "a box that another user made cannot be used by root");
    if (setgroups(0, NULL) < 0 || setresgid(uid, uid, uid) < 0 || setresuid(uid, uid, uid) < 0)
        return fail(err, -errno, "cannot leave root for uid %u: %m; run as an ordinary user", uid);
    return 0;
}
