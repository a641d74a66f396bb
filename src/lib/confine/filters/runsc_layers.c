/* For runsc, when its box has layers: the layer guard sees each call that could remove a folder. */
#include "lib/confine/filters/recipe.h"

#include <fcntl.h>

const uint32_t recipe_otherwise = ALLOW;
uint32_t recipe_other_architectures = ALLOW;

const struct syscall_rule recipe_rules[] = {
    { "unlinkat", NOTIFY, WHEN_MASKED(2, AT_REMOVEDIR, AT_REMOVEDIR) },
    { "renameat renameat2", NOTIFY },
    { 0 },
};
