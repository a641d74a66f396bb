/* For commands in a box that has its own kernel. That kernel is the boundary. This filter only
 * denies user namespaces, which would expose the parts of the kernel that are meant for root. */
#include "lib/confine/filters/rules.h"

#include <sched.h>

const uint32_t filter_default_action = ALLOW;

const struct syscall_rule filter_rules[] = {
    { "clone unshare", REFUSE(EPERM), WHEN_MASKED(0, CLONE_NEWUSER, CLONE_NEWUSER) },
    { "clone3", REFUSE(ENOSYS) },
    { 0 },
};
