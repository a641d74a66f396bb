/* For --cpus: keeps a box and its engine on the processors that they were given. */
#include "lib/confine/filters/rules.h"

#include <errno.h>

const uint32_t filter_default_action = ALLOW;

const struct syscall_rule filter_rules[] = {
    { "sched_setaffinity", REFUSE(EPERM) },
    { 0 },
};
