/* For a process-tier box that has layers: the layer guard sees each removal of a folder. It does
 * not see renames, because a signal can make a call fail with EINTR while it waits for the
 * guard. */
#include "lib/confine/filters/recipe.h"

#include <fcntl.h>

const uint32_t recipe_otherwise = ALLOW;

const struct syscall_rule recipe_rules[] = {
    { "rmdir", NOTIFY },
    { "unlinkat", NOTIFY, WHEN_MASKED(2, AT_REMOVEDIR, AT_REMOVEDIR) },
    { 0 },
};
