/* Makes a program see no supplementary groups. This confines nothing: it is for a program that
 * exits unless it can drop its groups, which only the host's root may do. */
#include "lib/confine/filters/recipe.h"

const uint32_t recipe_otherwise = ALLOW;

const struct syscall_rule recipe_rules[] = {
    { "getgroups", RETURN_ZERO },
    { 0 },
};
