/* For the child of cordon-login that speaks TLS, over a socket that it was given. */
#include "lib/confine/filters/rules.h"

#include <sys/mman.h>

/* libcurl and OpenSSL try to open files and sockets, but work without them. */
const uint32_t filter_default_action = REFUSE(EPERM);

const struct syscall_rule filter_rules[] = {
    { "read write close fcntl poll ppoll recvfrom recvmsg getsockname getpeername getsockopt "
      "eventfd2 pipe2",
      ALLOW },
    /* Only without an address, so that data cannot be sent to another peer. */
    { "sendto", ALLOW, WHEN_MASKED(4, UINT64_MAX, 0) },
    /* libcurl 7.88 calls connect even on a connected socket. The call succeeds and does nothing. */
    { "connect", RETURN_ZERO },
    { "brk munmap mremap madvise mlock munlock", ALLOW },
    { "mmap mprotect", ALLOW, WHEN_MASKED(2, PROT_EXEC, 0) },
    { "clock_gettime gettimeofday time getpid getrandom futex rt_sigaction rt_sigprocmask "
      "rt_sigreturn restart_syscall exit exit_group",
      ALLOW },
    { 0 },
};
