/* A kernel without Landlock. */
#include "lib/confine/filters/rules.h"

const uint32_t filter_default_action = ALLOW;

const struct syscall_rule filter_rules[] = {
    { "landlock_create_ruleset landlock_add_rule landlock_restrict_self", REFUSE(ENOSYS) },
    { 0 },
};
