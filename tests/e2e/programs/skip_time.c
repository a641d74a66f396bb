/* A library that a test preloads into the real gate and broker, so that it need not wait for their
 * time limits. Their monotonic clock is ahead by the seconds in the file that SKIPPED names. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define LONGEST_SLEEP_MS 20

static const volatile int32_t *skipped;

__attribute__((constructor)) static void on_load(void)
{
    const char *path = getenv("SKIPPED");
    int fd = path ? open(path, O_RDONLY) : -1;
    skipped = mmap(NULL, sizeof *skipped, PROT_READ, MAP_SHARED, fd, 0);
    if (skipped == MAP_FAILED || close(fd) < 0)
        _exit(EXIT_FAILURE);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    if (skipped && (clock_id == CLOCK_MONOTONIC || clock_id == CLOCK_MONOTONIC_COARSE))
        tp->tv_sec += *skipped;
    return result;
}

int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
    return epoll_pwait(epfd, events, maxevents, timeout == 0 ? 0 : LONGEST_SLEEP_MS, NULL);
}
