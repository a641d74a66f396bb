/* For copying a box's folder for a fork. Landlock limits where. Modes, times and attributes change
 * only by descriptor, because Landlock cannot limit such a change by path. */
#include "lib/confine/filters/rules.h"

#include <linux/fs.h>

const uint32_t filter_default_action = REFUSE(ENOSYS);

const struct syscall_rule filter_rules[] = {
    { "write pread64 pwrite64 copy_file_range lseek close ftruncate fchmod openat openat2 fstat "
      "newfstatat statx fstatfs getdents64 readlinkat flistxattr fgetxattr fsetxattr mkdirat "
      "linkat symlinkat renameat renameat2",
      ALLOW },
    { "brk mmap munmap mremap madvise futex getrandom exit_group", ALLOW },
    { "utimensat", ALLOW, WHEN_MASKED(1, UINT64_MAX, 0) },
    { "ioctl", ALLOW, WHEN_INT(1, FICLONE) },
    /* Device number 0 makes only FIFOs and an overlay's whiteouts. */
    { "mknodat", ALLOW, WHEN_INT(3, 0) },
    { 0 },
};
