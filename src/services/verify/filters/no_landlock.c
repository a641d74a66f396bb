/* A kernel without Landlock. */
#include "lib/confine/filters/recipe.h"

const uint32_t recipe_otherwise = ALLOW;

const struct syscall_rule recipe_rules[] = {
    { "landlock_create_ruleset landlock_add_rule landlock_restrict_self", REFUSE(ENOSYS) },
    { 0 },
};
