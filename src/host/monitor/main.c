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
    struct error err;
    if (sodium_init() < 0 || memory_protect(&err) < 0 ||
        handoff_receive(argv, &handoff, &err) < 0 ||
        policy_from_json(handoff.policy, &policy, &err) < 0)
        return say_error(&err, EXIT_CORDON_FAILED);
    say_remember(true);
    return monitor_run(&handoff, &policy);
}
