/* The gate computes, and moves bytes between its links. It can get no new descriptor. */
#include "lib/confine/filters/worker.h"

const uint32_t filter_default_action = REFUSE(EPERM);

const struct syscall_rule filter_rules[] = {
    { LOOP_CALLS, ALLOW },
    { "mmap mprotect", ALLOW, WHEN_NOT_EXECUTABLE },
    { 0 },
};
