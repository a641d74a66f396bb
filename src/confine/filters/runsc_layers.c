/* For runsc, when its box has layers: the layer guard sees each call that could remove a folder. */
#include "confine/filters/recipe.h"

#include <fcntl.h>
#include <linux/seccomp.h>

#define NEW_LISTENER SECCOMP_FILTER_FLAG_NEW_LISTENER

const uint32_t recipe_otherwise = ALLOW;
uint32_t recipe_other_architectures = ALLOW;

const struct syscall_rule recipe_rules[] = {
    { "unlinkat", NOTIFY, WHEN_MASKED(2, AT_REMOVEDIR, AT_REMOVEDIR) },
    { "renameat renameat2", NOTIFY },
    /* A process can have only one listener. With this answer, runsc does without its own. */
    { "seccomp", REFUSE(EINVAL), WHEN_MASKED(1, NEW_LISTENER, NEW_LISTENER) },
    { 0 },
};
