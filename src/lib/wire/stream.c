#include "lib/wire/stream.h"

#include <sys/param.h>

/* How long a released stream may wait, without progress, to send what is queued. */
static const struct timeval linger = { .tv_sec = 60 };

/* No link counts a released stream, so lingering streams need a limit of their own. */
#define LINGERING_MAX 1024
static size_t lingering;

void stream_wake(struct stream *stream)
{
    event_active(stream->step, EV_WRITE, 0);
}

void stream_poke(struct stream *stream)
{
    stream->has_changed = true;
    stream_wake(stream);
}

void stream_destroy(struct stream *stream)
{
    lingering -= stream->lingers;
    free_event(&stream->step);
    if (stream->input)
        evbuffer_free(stream->input);
    if (stream->output)
        evbuffer_free(stream->output);
    stream->kind->destroy(stream);
}

static void on_step(evutil_socket_t fd, short what, void *context)
{
    struct stream *stream = context;
    if (stream->output_refused)
        evbuffer_drain(stream->output, SIZE_MAX);
    bool all_sent = stream->kind->pump(stream);
    bool may_linger = stream->patient || stream->lingers || lingering < LINGERING_MAX;
    if (stream->released && (all_sent || !may_linger || what == EV_TIMEOUT)) {
        stream_destroy(stream);
    } else if (stream->released) {
        lingering += !stream->lingers;
        stream->lingers = true;
        if (!stream->patient)
            event_add(stream->step, &linger);
    } else if (stream->has_changed && stream->on_change) {
        stream->has_changed = false;
        stream->on_change(stream->owner);
    }
}

static void on_input_change(struct evbuffer *input, const struct evbuffer_cb_info *info,
                            void *context)
{
    if (info->n_added > 0)
        stream_poke(context);
    else
        stream_wake(context);
}

static void on_output_change(struct evbuffer *output, const struct evbuffer_cb_info *info,
                             void *context)
{
    struct stream *stream = context;
    if (info->n_added > 0)
        stream_wake(stream);
    else
        stream->has_changed = true;
}

int stream_init(struct stream *stream, const struct stream_kind *kind, struct event_base *loop)
{
    stream->kind = kind;
    stream->input = evbuffer_new();
    stream->output = evbuffer_new();
    stream->step = event_new(loop, -1, 0, on_step, stream);
    if (!stream->input || !stream->output || !stream->step ||
        !evbuffer_add_cb(stream->input, on_input_change, stream) ||
        !evbuffer_add_cb(stream->output, on_output_change, stream))
        return -ENOMEM;
    return 0;
}

void stream_end_input(struct stream *stream, bool cut)
{
    if (stream->input_ended)
        return;
    stream->input_ended = true;
    stream->cut = cut;
    stream_poke(stream);
}

void stream_refuse_output(struct stream *stream)
{
    if (stream->output_refused)
        return;
    stream->output_refused = true;
    stream_poke(stream);
}

void stream_watch(struct stream *stream, void (*on_change)(void *owner), void *owner)
{
    stream->on_change = on_change;
    stream->owner = owner;
    stream_poke(stream);
}

size_t stream_room(const struct stream *stream)
{
    return STREAM_WINDOW - MIN(evbuffer_get_length(stream->output), STREAM_WINDOW);
}

bool stream_exhausted(const struct stream *stream)
{
    return stream->input_ended && evbuffer_get_length(stream->input) == 0;
}

/* A moved piece keeps its own allocation of 1 KiB or more, so small pieces are copied. Otherwise a
 * peer that sends a byte at a time could make a window cost hundreds of MiB. */
int bytes_move(struct evbuffer *from, struct evbuffer *to, size_t len)
{
    char small[4 * KIB];
    if (len > sizeof small)
        return evbuffer_remove_buffer(from, to, len) == (int)len ? 0 : -ENOMEM;
    if (len > 0 &&
        (evbuffer_copyout(from, small, len) != (ssize_t)len || evbuffer_add(to, small, len) < 0))
        return -ENOMEM;
    return evbuffer_drain(from, len) < 0 ? -ENOMEM : 0;
}

size_t stream_move(struct stream *from, struct stream *to)
{
    size_t len = MIN(evbuffer_get_length(from->input), stream_room(to));
    return len > 0 && bytes_move(from->input, to->output, len) == 0 ? len : 0;
}

void stream_finish(struct stream *stream)
{
    if (!stream->finishing)
        stream_wake(stream);
    stream->finishing = true;
}

void stream_abort(struct stream **stream)
{
    if (!*stream)
        return;
    (*stream)->released = true;
    stream_wake(*stream);
    *stream = NULL;
}

void stream_close(struct stream **stream)
{
    if (*stream)
        stream_finish(*stream);
    stream_abort(stream);
}
