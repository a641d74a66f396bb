/* For the broker: an event loop, TCP connections, and DNS in threads. Landlock limits its files. */
#include "lib/confine/filters/worker.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

/* So that libc falls back from clone3, whose flags a filter cannot read. */
const uint32_t filter_default_action = REFUSE(ENOSYS);

const struct syscall_rule filter_rules[] = {
    { LOOP_CALLS, ALLOW },
    /* Executable memory is allowed, to load the modules that nsswitch.conf names. */
    { "mmap mprotect mlock munlock", ALLOW },
    { "openat", ALLOW, WHEN_MASKED(2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY) },
    { "fstat newfstatat lseek pread64 uname", ALLOW },
    { "fcntl", ALLOW, WHEN_INT(1, F_GETFL) },
    { "fcntl", ALLOW, WHEN_INT(1, F_SETFL) },
    { "ioctl", ALLOW, WHEN_INT(1, FIONREAD) },
    { "clone", ALLOW, WHEN_MASKED(0, CLONE_THREAD, CLONE_THREAD) },
    { "set_robust_list rseq rt_sigaction", ALLOW },
    /* No Unix sockets: those of the user's session, such as D-Bus, can start programs. */
    { "socket", ALLOW, WHEN_INT(0, AF_INET) },
    { "socket", ALLOW, WHEN_INT(0, AF_INET6) },
    { "socket", ALLOW, WHEN_INT(0, AF_NETLINK) },
    { "bind connect shutdown getsockname getsockopt setsockopt sendto sendmsg sendmmsg recvfrom "
      "recvmsg",
      ALLOW },
    { 0 },
};
