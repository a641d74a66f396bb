/* A machine on which no namespace can be made. */
#include "lib/confine/filters/rules.h"

#include <sched.h>

const uint32_t filter_default_action = ALLOW;

const struct syscall_rule filter_rules[] = {
    { "unshare", REFUSE(EPERM) },
    { "clone3", REFUSE(ENOSYS) },
    { "clone", REFUSE(EPERM), WHEN_MASKED(0, CLONE_NEWUSER, CLONE_NEWUSER) },
    { "clone", REFUSE(EPERM), WHEN_MASKED(0, CLONE_NEWNS, CLONE_NEWNS) },
    { 0 },
};
