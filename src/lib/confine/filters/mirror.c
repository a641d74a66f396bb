/* For cordon-mirror: what a program needs to load, and to make and remove files. */
#include "lib/confine/filters/rules.h"

#include <sys/prctl.h>

const uint32_t filter_default_action = REFUSE(ENOSYS);

const struct syscall_rule filter_rules[] = {
    { "read write pread64 lseek close close_range dup2 dup3 fcntl poll ppoll", ALLOW },
    { "openat openat2 fstat newfstatat access getdents64 mkdirat unlinkat renameat renameat2 "
      "linkat symlinkat chmod fchmod fchmodat ftruncate utimensat",
      ALLOW },
    { "execve exit_group brk mmap munmap mremap mprotect arch_prctl set_tid_address "
      "set_robust_list rseq getrandom",
      ALLOW },
    { "prctl", ALLOW, WHEN_INT(0, PR_SET_PDEATHSIG) },
    { 0 },
};
