/* Automatic clean-up: a variable marked AUTO_ is released when it leaves scope, unless take_fd or
 * take_ptr has moved its value to a new owner. */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define AUTO(release) __attribute__((cleanup(release)))
#define AUTO_CLOSE AUTO(close_fd)
#define AUTO_FREE AUTO(free_pointee)

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

#define take_ptr(pointer)                          \
    ({                                             \
        __typeof__(*(pointer)) taken = *(pointer); \
        *(pointer) = NULL;                         \
        taken;                                     \
    })

#define SWAP(one, other)               \
    do {                               \
        __typeof__(one) swapped = one; \
        (one) = other;                 \
        (other) = swapped;             \
    } while (0)

static inline void close_fd(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(take_fd(fd));
    errno = saved;
}

static inline void free_pointee(void *pointer)
{
    free(*(void **)pointer);
}
