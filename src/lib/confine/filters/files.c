/* For programs that read what a box wrote: files, memory and threads. Landlock limits which files.
 * Calls that Landlock cannot limit are left out: sockets, signals, new processes, and changes by
 * path to a file's owner, mode, times or length. */
#include "lib/confine/filters/rules.h"

#include <sched.h>
#include <sys/prctl.h>

const uint32_t filter_default_action = REFUSE(ENOSYS);

const struct syscall_rule filter_rules[] = {
    { "read write readv writev pread64 pwrite64 lseek close close_range dup dup2 dup3 fcntl fsync "
      "fdatasync sync_file_range ftruncate fadvise64",
      ALLOW },
    { "open openat openat2 stat fstat lstat newfstatat statx access faccessat faccessat2 "
      "getdents64 "
      "getcwd chdir readlink readlinkat fgetxattr mkdir mkdirat rmdir link linkat unlink unlinkat "
      "rename renameat renameat2 umask",
      ALLOW },
    { "brk mmap munmap mremap mprotect madvise futex rseq set_tid_address set_robust_list "
      "arch_prctl sched_getaffinity sched_yield",
      ALLOW },
    { "execve exit exit_group getpid getppid gettid getuid geteuid getgid getegid getrlimit uname "
      "sysinfo getrandom rt_sigaction rt_sigprocmask rt_sigreturn restart_syscall clock_gettime "
      "gettimeofday time nanosleep clock_nanosleep poll ppoll",
      ALLOW },
    { "prlimit64", ALLOW, WHEN_INT(0, 0) },
    { "prctl", ALLOW, WHEN_INT(0, PR_SET_PDEATHSIG) },
    { "clone", ALLOW, WHEN_MASKED(0, CLONE_THREAD, CLONE_THREAD) },
    /* Git fails if it cannot make its packs read-only, so these calls report success and do
     * nothing. */
    { "chmod fchmod fchmodat", RETURN_ZERO },
    { 0 },
};
