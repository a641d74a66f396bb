/* For runsc, when its box has layers: the layer guard sees each call that could remove a folder. */
#include "lib/confine/filters/rules.h"

#include <fcntl.h>

const uint32_t filter_default_action = ALLOW;
uint32_t filter_other_architectures = ALLOW;

const struct syscall_rule filter_rules[] = {
    { "unlinkat", NOTIFY, WHEN_MASKED(2, AT_REMOVEDIR, AT_REMOVEDIR) },
    { "renameat renameat2", NOTIFY },
    { 0 },
};
