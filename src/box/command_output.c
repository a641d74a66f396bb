#include "box/command_output.h"

#include <poll.h>

/* No pipe and stream together hold more than this, so the rest was written after the command ended.
 */
#define LEFT_BEHIND_MAX (2 * MIB)

static const struct timeval quiet_check = { .tv_usec = 50000 };

struct outlet {
    int fd;
    struct stream *source;
    struct stream *sink;
    struct event *timer;
    bool winding_down;
    size_t moved_since;
};

static void free_if_done(struct outlet *outlet)
{
    if (!outlet->winding_down || outlet->source)
        return;
    event_free(outlet->timer);
    free(outlet);
}

static void on_change(void *context)
{
    struct outlet *outlet = context;
    if (!outlet->sink)
        evbuffer_drain(outlet->source->input, SIZE_MAX);
    else if (!outlet->sink->output_refused)
        outlet->moved_since += stream_move(outlet->source, outlet->sink);
    /* Closing the source passes the reader's going on to the command, as SIGPIPE. */
    if (stream_exhausted(outlet->source) || (outlet->sink && outlet->sink->output_refused))
        stream_close(&outlet->source);
    if (!outlet->source || (outlet->winding_down && outlet->moved_since > LEFT_BEHIND_MAX))
        stream_close(&outlet->sink);
    free_if_done(outlet);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct outlet *outlet = context;
    struct pollfd unread = { .fd = outlet->fd, .events = POLLIN };
    if (evbuffer_get_length(outlet->source->input) == 0 && poll(&unread, 1, 0) == 0)
        stream_close(&outlet->sink);
    if (outlet->sink)
        event_add(outlet->timer, &quiet_check);
}

struct outlet *outlet_new(struct event_base *loop, int fd, struct stream *sink)
{
    struct stream *source = stream_from_fd(loop, fd, STREAM_READS);
    struct outlet *outlet = source ? malloc(sizeof *outlet) : NULL;
    struct event *timer = outlet ? evtimer_new(loop, on_timer, outlet) : NULL;
    if (!timer) {
        stream_abort(&source);
        stream_abort(&sink);
        free(outlet);
        return NULL;
    }
    *outlet = (struct outlet){ fd, source, sink, timer };
    stream_watch(source, on_change, outlet);
    if (sink) {
        sink->patient = true;
        stream_watch(sink, on_change, outlet);
    }
    return outlet;
}

void outlet_wind_down(struct outlet *outlet)
{
    if (!outlet)
        return;
    outlet->winding_down = true;
    outlet->moved_since = 0;
    event_add(outlet->timer, &quiet_check);
    free_if_done(outlet);
}
