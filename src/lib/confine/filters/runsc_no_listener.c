/* A process can have only one seccomp listener. A new runsc dies if there is one already, but runs
 * without its own if the kernel seems not to support listeners. This filter makes it seem so. */
#include "lib/confine/filters/rules.h"

#include <linux/seccomp.h>

#define NEW_LISTENER SECCOMP_FILTER_FLAG_NEW_LISTENER

const uint32_t filter_default_action = ALLOW;
uint32_t filter_other_architectures = ALLOW;

const struct syscall_rule filter_rules[] = {
    { "seccomp", REFUSE(EINVAL), WHEN_MASKED(1, NEW_LISTENER, NEW_LISTENER) },
    { 0 },
};
