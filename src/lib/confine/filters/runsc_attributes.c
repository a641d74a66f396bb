/* An old runsc reads a link's extended attributes wrongly, so `ls -l` reports EBADF. That runsc
 * cannot set or list attributes on the host anyway, so this makes reading them unsupported too. */
#include "lib/confine/filters/rules.h"

const uint32_t filter_default_action = ALLOW;
uint32_t filter_other_architectures = ALLOW;

const struct syscall_rule filter_rules[] = {
    { "fgetxattr", REFUSE(EOPNOTSUPP) },
    { 0 },
};
