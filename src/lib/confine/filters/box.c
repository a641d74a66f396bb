/* What a box on the process tier may ask of the host's kernel. */
#include "lib/confine/filters/rules.h"

#include <sched.h>
#include <sys/socket.h>

#define NEW_NAMESPACES                                                                         \
    (CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | \
     CLONE_NEWCGROUP)

/* A call that is not listed looks absent, so that libraries fall back to an older one. That covers
 * clone3 and openat2, whose flags a filter cannot read, and io_uring, which would bypass the
 * filter. */
const uint32_t filter_default_action = REFUSE(ENOSYS);

const struct syscall_rule filter_rules[] = {
    { "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek sendfile "
      "splice tee copy_file_range close close_range dup dup2 dup3 fcntl flock pipe pipe2 ioctl "
      "fsync fdatasync sync syncfs sync_file_range fadvise64 readahead fallocate truncate "
      "ftruncate io_setup io_destroy io_submit io_cancel io_getevents",
      ALLOW },
    { "open openat creat stat fstat lstat newfstatat statx statfs fstatfs access faccessat "
      "faccessat2 getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir mknod mknodat link "
      "linkat symlink symlinkat readlink readlinkat unlink unlinkat rename renameat renameat2 "
      "chmod fchmod fchmodat chown fchown lchown fchownat umask utime utimes futimesat utimensat "
      "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr "
      "removexattr lremovexattr fremovexattr",
      ALLOW },
    { "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
      "epoll_pwait2 eventfd eventfd2 signalfd signalfd4 timerfd_create timerfd_settime "
      "timerfd_gettime inotify_init inotify_init1 inotify_add_watch inotify_rm_watch",
      ALLOW },
    { "brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall "
      "munlockall membarrier memfd_create pkey_alloc pkey_free pkey_mprotect get_mempolicy",
      ALLOW },
    { "fork vfork execve execveat exit exit_group wait4 waitid getpid getppid gettid getpgid "
      "getpgrp setpgid getsid setsid set_tid_address set_robust_list get_robust_list rseq futex "
      "arch_prctl prctl personality pidfd_open pidfd_send_signal ptrace process_vm_readv "
      "process_vm_writev seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self",
      ALLOW },
    { "getuid geteuid getgid getegid getresuid getresgid getgroups setuid setgid setreuid setregid "
      "setresuid setresgid setfsuid setfsgid setgroups capget capset getrlimit setrlimit prlimit64 "
      "getrusage getpriority setpriority ioprio_get ioprio_set getcpu sched_yield "
      "sched_getaffinity sched_setaffinity sched_getparam sched_setparam sched_getscheduler "
      "sched_setscheduler sched_getattr sched_setattr sched_get_priority_min "
      "sched_get_priority_max sched_rr_get_interval uname sysinfo getrandom",
      ALLOW },
    { "kill tkill tgkill pause rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending "
      "rt_sigsuspend rt_sigtimedwait rt_sigqueueinfo rt_tgsigqueueinfo sigaltstack restart_syscall "
      "alarm getitimer setitimer timer_create timer_settime timer_gettime timer_getoverrun "
      "timer_delete nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times",
      ALLOW },
    { "shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl "
      "mq_open mq_unlink mq_timedsend mq_timedreceive mq_getsetattr",
      ALLOW },
    { "bind listen accept accept4 connect shutdown getsockname getpeername getsockopt setsockopt "
      "sendto sendmsg sendmmsg recvfrom recvmsg recvmmsg",
      ALLOW },
    { "clone", ALLOW, WHEN_MASKED(0, NEW_NAMESPACES, 0) },
    /* Only address families that a network namespace isolates. It does not isolate vsock. */
    { "socket socketpair", ALLOW, WHEN_INT(0, AF_UNIX) },
    { "socket", ALLOW, WHEN_INT(0, AF_INET) },
    { "socket", ALLOW, WHEN_INT(0, AF_INET6) },
    { "socket", ALLOW, WHEN_INT(0, AF_NETLINK) },
    /* These get EPERM and not ENOSYS, so that the program's message says why it failed. */
    { "mount umount2 pivot_root chroot unshare setns sethostname setdomainname clock_settime "
      "settimeofday",
      REFUSE(EPERM) },
    { "clone", REFUSE(EPERM), WHEN_MASKED(0, CLONE_NEWUSER, CLONE_NEWUSER) },
    { 0 },
};
