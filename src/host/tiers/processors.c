#include "host/tiers/processors.h"

#include "lib/base/say.h"
#include "lib/confine/filter.h"

#include <sys/param.h>

#define TURN_FILE "next-processor"

static bool is_limited(const struct policy *policy)
{
    return policy && policy->limits.cpus != UNLIMITED;
}

unsigned processors_count(const struct policy *policy)
{
    cpu_set_t allowed;
    if (!is_limited(policy) || sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return 0;
    return (unsigned)MIN(policy->limits.cpus, (uint64_t)CPU_COUNT(&allowed));
}

/* Gives how many processors earlier boxes have taken, and adds COUNT. A failure only spreads the
 * boxes less well. */
static unsigned take_turn(const struct state *state, unsigned count)
{
    AUTO_CLOSE int file = file_lock(state->fd, TURN_FILE);
    unsigned taken = 0;
    (void)!pread(file, &taken, sizeof taken, 0);
    (void)!pwrite(file, &(unsigned){ taken + count }, sizeof taken, 0);
    return taken;
}

int processors_choose(const struct launch *launch, cpu_set_t *chosen, struct error *err)
{
    CPU_ZERO(chosen);
    if (!is_limited(launch->policy))
        return 0;
    cpu_set_t allowed;
    unsigned count = processors_count(launch->policy);
    if (count == 0 || sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return fail(err, -errno, "cannot limit the box's processors: %m; use `--cpus unlimited`");
    if (count < launch->policy->limits.cpus)
        say("limits.cpus is %ju, but Cordon can use only %u here",
            (uintmax_t)launch->policy->limits.cpus, count);
    const unsigned total = (unsigned)CPU_COUNT(&allowed);
    const unsigned first = take_turn(launch->state, count) % total;
    for (unsigned processor = 0, rank = 0; processor < CPU_SETSIZE; processor++)
        if (CPU_ISSET(processor, &allowed) && (total + rank++ - first) % total < count)
            CPU_SET(processor, chosen);
    return 0;
}

int processors_bind(const cpu_set_t *chosen, struct error *err)
{
    if (CPU_COUNT(chosen) == 0)
        return 0;
    if (sched_setaffinity(0, sizeof *chosen, chosen) < 0)
        return fail(err, -errno, "cannot limit the box's processors: %m");
    return filter_load(&filter_affinity, err);
}
