/* A stream over a socket, a pipe or a terminal. */
#include "lib/base/fd.h"
#include "lib/wire/stream.h"

#include <sys/socket.h>

struct fd_stream {
    struct stream stream;
    int fd;
    enum stream_direction direction;
    struct event *readable;
    struct event *writable;
    bool finished;
};

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    /* Not evbuffer_read, which takes 4 KiB at a time. */
    static char chunk[64 * KIB];
    struct stream *stream = context;
    ssize_t got = read(fd, chunk, sizeof chunk);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (got == 0 || (got < 0 && errno == EIO)) /* EIO is how a terminal ends */
        stream_end_input(stream, false);
    else if (got < 0 || evbuffer_add(stream->input, chunk, (size_t)got) < 0)
        stream_end_input(stream, true);
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
    stream_wake(context);
}

static void set_waiting(struct event *event, bool waiting)
{
    if (waiting)
        event_add(event, NULL);
    else
        event_del(event);
}

static void finish(struct fd_stream *self)
{
    self->finished = true;
    if (self->direction == STREAM_WRITES)
        close_fd(&self->fd);
    else
        shutdown(self->fd, SHUT_WR);
}

static bool pump(struct stream *stream)
{
    struct fd_stream *self = (struct fd_stream *)stream;
    if (evbuffer_get_length(stream->output) > 0 && evbuffer_write(stream->output, self->fd) < 0 &&
        errno != EAGAIN && errno != EINTR)
        stream_refuse_output(stream);
    bool all_sent = stream->output_refused || evbuffer_get_length(stream->output) == 0;
    bool has_room = evbuffer_get_length(stream->input) < STREAM_WINDOW;
    set_waiting(self->writable, !all_sent);
    set_waiting(self->readable, has_room && !stream->input_ended && !stream->released);
    if (all_sent && stream->finishing && !self->finished)
        finish(self);
    return all_sent;
}

static void destroy(struct stream *stream)
{
    struct fd_stream *self = (struct fd_stream *)stream;
    free_event(&self->readable);
    free_event(&self->writable);
    /* With no time to linger, TCP sends a reset: that is how the other side learns of a cut. */
    const struct linger reset = { .l_onoff = 1, .l_linger = 0 };
    if (!self->finished)
        setsockopt(self->fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    close_fd(&self->fd);
    free(self);
}

struct stream *stream_from_fd(struct event_base *loop, int fd, enum stream_direction direction)
{
    static const struct stream_kind kind = { pump, destroy };
    struct fd_stream *self = fd < 0 ? NULL : calloc(1, sizeof *self);
    if (!self) {
        close_fd(&fd);
        return NULL;
    }
    self->fd = fd;
    self->direction = direction;
    self->stream.input_ended = !(direction & STREAM_READS);
    self->stream.output_refused = !(direction & STREAM_WRITES);
    self->readable = event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, self);
    self->writable = event_new(loop, fd, EV_WRITE | EV_PERSIST, on_writable, self);
    if (stream_init(&self->stream, &kind, loop) < 0 || !self->readable || !self->writable ||
        fd_set_nonblocking(fd) < 0) {
        stream_destroy(&self->stream);
        return NULL;
    }
    stream_wake(&self->stream);
    return &self->stream;
}
