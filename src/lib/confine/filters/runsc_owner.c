/* To gVisor's root, the box's own folders belong to uid 0, and uid 1000 does not exist on the host.
 * Both are the box's user, so `sudo chown $USER` has nothing to do there, and succeeds. */
#include "lib/confine/filters/rules.h"
#include "lib/confine/identity.h"

const uint32_t filter_default_action = ALLOW;
uint32_t filter_other_architectures = ALLOW;

const struct syscall_rule filter_rules[] = {
    { "fchownat", RETURN_ZERO, WHEN_INT(2, ORDINARY_UID), WHEN_INT(3, ORDINARY_UID) },
    { "fchownat", RETURN_ZERO, WHEN_INT(2, ORDINARY_UID), WHEN_INT(3, UINT32_MAX) },
    { "fchownat", RETURN_ZERO, WHEN_INT(2, UINT32_MAX), WHEN_INT(3, ORDINARY_UID) },
    { 0 },
};
