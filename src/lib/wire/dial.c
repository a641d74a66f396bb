#include "lib/wire/dial.h"

#include "lib/base/cleanup.h"
#include "lib/wire/relay.h"
#include "lib/wire/sockets.h"

#include <arpa/inet.h>

struct attempt {
    struct stream *stream;
    struct dial_plan plan;
    size_t tried;
};

static void dial_next(struct attempt *attempt);

static void on_outcome(evutil_socket_t fd, short what, void *context)
{
    struct attempt *attempt = context;
    struct stream *stream = attempt->stream;
    int error;
    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ sizeof error }) < 0 || error) {
        close_fd(&fd);
        dial_next(attempt);
        return;
    }
    struct stream *server = stream_from_fd(event_get_base(stream->step), fd, STREAM_BOTH);
    if (server && attempt->plan.confirms && evbuffer_add(stream->output, "", 1) < 0)
        stream_abort(&server);
    relay_start(stream, server, NULL, NULL);
    free(attempt);
}

static void dial_next(struct attempt *attempt)
{
    struct event_base *loop = event_get_base(attempt->stream->step);
    while (attempt->tried < attempt->plan.count) {
        const union dial_address *address = &attempt->plan.addresses[attempt->tried++];
        int fd = socket_dial(address, sizeof *address);
        if (fd >= 0 && event_base_once(loop, fd, EV_WRITE, on_outcome, attempt, NULL) == 0)
            return;
        close_fd(&fd);
    }
    stream_abort(&attempt->stream);
    free(attempt);
}

void dial_and_relay(struct stream *stream, const struct dial_plan *plan)
{
    struct attempt *attempt = malloc(sizeof *attempt);
    if (!attempt) {
        stream_abort(&stream);
        return;
    }
    *attempt = (struct attempt){ stream, *plan };
    dial_next(attempt);
}
