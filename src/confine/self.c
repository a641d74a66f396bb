#include "confine/self.h"

#include "confine/identity.h"

#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Any id but 0, so that an exec gives no capabilities back. */
#define INSIDE_UID 1000

/* A change of identity clears the parent-death signal. */
static int change_identity(const struct confinement *how, struct error *err)
{
    int death_signal = 0;
    prctl(PR_GET_PDEATHSIG, &death_signal);
    pid_t parent = getppid();
    if (geteuid() == 0)
        TRY(identity_assume(how->uid, err));
    int namespaces = CLONE_NEWIPC | CLONE_NEWUTS | (how->keeps_network ? 0 : CLONE_NEWNET);
    TRY(namespaces_enter(namespaces, INSIDE_UID, err));
    if (death_signal && (prctl(PR_SET_PDEATHSIG, death_signal) < 0 || getppid() != parent))
        return fail(err, -ESRCH, "the parent has gone");
    return 0;
}

/* The order matters: the namespaces give capabilities, which are dropped next, and the filter
 * forbids the calls that the earlier steps make. */
int confine_self(const struct confinement *how, struct error *err)
{
    TRY(change_identity(how, err));
    TRY(memory_protect(err));
    TRY(capabilities_drop(err));
    TRY(landlock_restrict(how->grants, how->grant_count, err));
    return filter_load(how->filter, err);
}
