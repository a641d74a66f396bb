/* For a process-tier box that has layers: the layer guard sees each removal of a folder. It does
 * not see renames, because a signal can make a call fail with EINTR while it waits for the
 * guard. */
#include "lib/confine/filters/rules.h"

#include <fcntl.h>

const uint32_t filter_default_action = ALLOW;

const struct syscall_rule filter_rules[] = {
    { "rmdir", NOTIFY },
    { "unlinkat", NOTIFY, WHEN_MASKED(2, AT_REMOVEDIR, AT_REMOVEDIR) },
    { 0 },
};
