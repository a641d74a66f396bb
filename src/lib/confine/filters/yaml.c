/* For cordon-yaml: it reads its input, computes, and writes its output. */
#include "lib/confine/filters/recipe.h"

#include <sys/mman.h>

const uint32_t recipe_otherwise = REFUSE(ENOSYS);

const struct syscall_rule recipe_rules[] = {
    { "read write brk munmap mremap exit_group", ALLOW },
    { "mmap", ALLOW, WHEN_MASKED(2, PROT_EXEC, 0) },
    { 0 },
};
