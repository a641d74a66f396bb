/* An old runsc reads a link's extended attributes wrongly, so `ls -l` reports EBADF. That runsc
 * cannot set or list attributes on the host anyway, so this makes reading them unsupported too. */
#include "lib/confine/filters/recipe.h"

const uint32_t recipe_otherwise = ALLOW;
uint32_t recipe_other_architectures = ALLOW;

const struct syscall_rule recipe_rules[] = {
    { "fgetxattr", REFUSE(EOPNOTSUPP) },
    { 0 },
};
