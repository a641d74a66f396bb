/* Rules that the gate and the broker share: an event loop on descriptors that they already have. */
#pragma once

#include "lib/confine/filters/rules.h"

#include <sys/mman.h>

#define LOOP_CALLS                                                                                \
    "read write writev close poll ppoll epoll_ctl epoll_wait epoll_pwait brk munmap mremap "      \
    "madvise futex getrandom getpid clock_gettime gettimeofday time rt_sigreturn rt_sigprocmask " \
    "restart_syscall exit exit_group"
#define WHEN_NOT_EXECUTABLE WHEN_MASKED(2, PROT_EXEC, 0)
