/* For commands under a kernel of the box's own. That kernel is the boundary; this only keeps them
 * from user namespaces, which would open the part of it that is meant for root. */
#include "lib/confine/filters/recipe.h"

#include <sched.h>

const uint32_t recipe_otherwise = ALLOW;

const struct syscall_rule recipe_rules[] = {
    { "clone unshare", REFUSE(EPERM), WHEN_MASKED(0, CLONE_NEWUSER, CLONE_NEWUSER) },
    { "clone3", REFUSE(ENOSYS) },
    { 0 },
};
