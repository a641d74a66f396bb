/* For unpacking what a set-up built. Landlock limits where. Modes, times and attributes change only
 * by descriptor, because Landlock cannot limit such a change by path. */
#include "lib/confine/filters/rules.h"

#include <sys/stat.h>

const uint32_t filter_default_action = REFUSE(ENOSYS);

const struct syscall_rule filter_rules[] = {
    { "write lseek close fcntl dup ftruncate openat2 fstat newfstatat statx getdents64 mkdirat "
      "linkat symlinkat unlinkat renameat renameat2 fsetxattr fremovexattr",
      ALLOW },
    { "brk mmap munmap mremap madvise futex getrandom sysinfo exit_group", ALLOW },
    { "openat", ALLOW, WHEN_MASKED(3, S_ISUID | S_ISGID, 0) },
    { "fchmod", ALLOW, WHEN_MASKED(1, S_ISUID | S_ISGID, 0) },
    { "utimensat", ALLOW, WHEN_MASKED(1, UINT64_MAX, 0) },
    /* An overlay's whiteout. */
    { "mknodat", ALLOW, WHEN_INT(2, S_IFCHR), WHEN_INT(3, 0) },
    { 0 },
};
