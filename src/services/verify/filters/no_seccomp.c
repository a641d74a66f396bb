/* A kernel without syscall filters. */
#include "lib/confine/filters/rules.h"

#include <linux/prctl.h>

const uint32_t filter_default_action = ALLOW;

const struct syscall_rule filter_rules[] = {
    { "seccomp", REFUSE(ENOSYS) },
    { "prctl", REFUSE(EINVAL), WHEN_INT(0, PR_SET_SECCOMP) },
    { 0 },
};
