/* For writing out a tree that another machine described, and for editing a box's. Landlock limits
 * where. Modes and times change only by descriptor, because Landlock cannot limit such a change by
 * path. */
#include "lib/confine/filters/rules.h"

const uint32_t filter_default_action = REFUSE(ENOSYS);

const struct syscall_rule filter_rules[] = {
    { "read write lseek close fcntl dup ftruncate fchmod openat openat2 fstat newfstatat statx "
      "getdents64 faccessat faccessat2 readlinkat mkdirat linkat symlinkat unlinkat renameat "
      "renameat2",
      ALLOW },
    { "brk mmap munmap mremap madvise futex getrandom exit_group", ALLOW },
    { "utimensat", ALLOW, WHEN_MASKED(1, UINT64_MAX, 0) },
    { 0 },
};
