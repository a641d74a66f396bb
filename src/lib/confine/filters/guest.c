/* For commands in a box that has its own kernel. That kernel is the boundary. This filter only
 * denies user namespaces, which would expose the parts of the kernel that are meant for root. */
#include "lib/confine/filters/recipe.h"

#include <sched.h>

const uint32_t recipe_otherwise = ALLOW;

const struct syscall_rule recipe_rules[] = {
    { "clone unshare", REFUSE(EPERM), WHEN_MASKED(0, CLONE_NEWUSER, CLONE_NEWUSER) },
    { "clone3", REFUSE(ENOSYS) },
    { 0 },
};
