/* cordon-monitor: looks after one run of one box. host/monitor/internal.h lists its parts. */
#include "host/monitor/internal.h"
#include "lib/base/options.h"
#include "lib/base/say.h"
#include "lib/confine/identity.h"

#include <sodium.h>

int main(int argc, char **argv)
{
    /* Static, so that what they own lasts until the process ends. */
    static struct handoff handoff;
    static struct policy policy;
    struct error err = { -EIO, "cannot start libsodium" };
    if (memory_protect(&err) < 0 || sodium_init() < 0 || handoff_receive(argv, &handoff, &err) < 0)
        return say_error(&err, EXIT_CORDON_FAILED);
    /* Treated as a failed launch, so that it is recorded and an unused box is removed. */
    if (policy_from_json(handoff.policy, &policy, &err) < 0 && handoff.failure.code == 0)
        handoff.failure = err;
    say_remember(true);
    return monitor_run(&handoff, &policy);
}
