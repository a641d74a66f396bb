/* An old runsc asks for a link's extended attributes in a way that fails, so `ls -l` reports EBADF.
 * It can neither set nor list them on the host, and this makes it say that it cannot get them. */
#include "lib/confine/filters/recipe.h"

const uint32_t recipe_otherwise = ALLOW;
uint32_t recipe_other_architectures = ALLOW;

const struct syscall_rule recipe_rules[] = {
    { "fgetxattr", REFUSE(EOPNOTSUPP) },
    { 0 },
};
