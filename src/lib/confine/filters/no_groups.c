/* Makes a program see no supplementary groups. This confines nothing: it is for a program that
 * exits unless it can drop its groups, which only the host's root may do. */
#include "lib/confine/filters/rules.h"

const uint32_t filter_default_action = ALLOW;

const struct syscall_rule filter_rules[] = {
    { "getgroups", RETURN_ZERO },
    { 0 },
};
