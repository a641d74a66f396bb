/* For cordon-scan: it opens files only to read them, and writes only its output and its errors. */
#include "lib/base/sanitizer.h"
#include "lib/confine/filters/rules.h"

#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <fcntl.h>
#include <sys/mman.h>

const uint32_t filter_default_action = REFUSE(ENOSYS);

const struct syscall_rule filter_rules[] = {
    { "read close stat lstat fstat newfstatat statx getdents64 brk munmap mremap madvise futex "
      "sysinfo getrandom getpid clock_gettime gettimeofday restart_syscall exit_group",
      ALLOW },
    { "openat", ALLOW, WHEN_MASKED(2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY) },
    { "write", ALLOW, WHEN_INT(0, 1) },
    { "write", ALLOW, WHEN_INT(0, 2) },
#ifdef FOR_SANITIZERS
    { "write", ALLOW, WHEN_INT(0, SANITIZER_REPORT_FD) },
#endif
    /* A shared mapping could write to a file whose descriptor was inherited. */
    { "mmap", ALLOW, WHEN_MASKED(2, PROT_EXEC, 0), WHEN_MASKED(3, MAP_SHARED, 0) },
    { "fcntl", ALLOW, WHEN_INT(1, F_SETFL) },
    /* For isatty, which uses one or the other, depending on libc's version. */
    { "ioctl", ALLOW, WHEN_INT(1, TCGETS) },
    { "ioctl", ALLOW, WHEN_INT(1, TCGETS2) },
    { 0 },
};
