/* For a worker that is about to exit. The monitor does not link this. */
#include "lib/wire/link_internal.h"

#include <poll.h>

#define FLUSH_TIMEOUT_MS 2000

void link_flush(struct link *link)
{
    struct pollfd waited = { .fd = link->fd, .events = POLLOUT };
    while (evbuffer_get_length(link->queue) > 0)
        if (evbuffer_write(link->queue, link->fd) < 0 &&
            (errno != EAGAIN || poll(&waited, 1, FLUSH_TIMEOUT_MS) <= 0))
            return;
}
