/* For cordon-yaml: it reads its input, computes, and writes its output. */
#include "lib/confine/filters/rules.h"

#include <sys/mman.h>

const uint32_t filter_default_action = REFUSE(ENOSYS);

const struct syscall_rule filter_rules[] = {
    { "read write brk munmap mremap exit_group", ALLOW },
    { "mmap", ALLOW, WHEN_MASKED(2, PROT_EXEC, 0) },
    { 0 },
};
