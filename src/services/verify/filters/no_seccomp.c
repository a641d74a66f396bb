/* A kernel without syscall filters. */
#include "lib/confine/filters/recipe.h"

#include <linux/prctl.h>

const uint32_t recipe_otherwise = ALLOW;

const struct syscall_rule recipe_rules[] = {
    { "seccomp", REFUSE(ENOSYS) },
    { "prctl", REFUSE(EINVAL), WHEN_INT(0, PR_SET_SECCOMP) },
    { 0 },
};
