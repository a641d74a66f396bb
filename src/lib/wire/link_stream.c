/* A stream inside a link. Each side may send one window, and then only what the other has credited,
 * so a slow reader holds up its own stream and no other. */
#include "lib/wire/link_internal.h"

#include <endian.h>
#include <sys/param.h>

static void detach(struct link_stream *self)
{
    LIST_REMOVE(self, bucket);
    if (self->closed_by_peer)
        self->link->closed_count--;
    else
        self->link->stream_count--;
    self->link = NULL;
}

static void send_data(struct link_stream *self)
{
    struct link *link = self->link;
    for (;;) {
        size_t len = MIN(evbuffer_get_length(self->stream.output), self->may_send);
        len = MIN(len, FRAME_PAYLOAD_MAX);
        if (len == 0)
            return;
        if (evbuffer_get_length(link->queue) >= LINK_QUEUE_BUSY) {
            link->streams_wait = true;
            return;
        }
        if (link_queue(link, FRAME_DATA, self->number, NULL, len) < 0)
            return;
        if (bytes_move(self->stream.output, link->queue, len) < 0)
            link_end(link, -ENOMEM, "out of memory");
        self->may_send -= len;
    }
}

static void send_credit(struct link_stream *self)
{
    size_t owed = self->may_receive + evbuffer_get_length(self->stream.input);
    if (owed > STREAM_WINDOW - STREAM_WINDOW / 4 || self->stream.input_ended)
        return;
    uint32_t credit = htobe32((uint32_t)(STREAM_WINDOW - owed));
    self->may_receive += STREAM_WINDOW - owed;
    link_queue(self->link, FRAME_CREDIT, self->number, &credit, sizeof credit);
}

static bool pump(struct stream *stream)
{
    struct link_stream *self = (struct link_stream *)stream;
    if (!self->link || self->closed_by_peer)
        return true;
    send_data(self);
    send_credit(self);
    bool all_sent = evbuffer_get_length(stream->output) == 0;
    if (all_sent && stream->finishing && !self->finished) {
        self->finished = true;
        link_queue(self->link, FRAME_FINISH, self->number, NULL, 0);
    }
    return all_sent;
}

static void destroy(struct stream *stream)
{
    struct link_stream *self = (struct link_stream *)stream;
    if (self->link && !self->closed_by_peer)
        link_queue(self->link, FRAME_CLOSE, self->number, NULL, 0);
    if (self->link)
        detach(self);
    free(self);
}

struct link_stream *link_stream_new(struct link *link, uint32_t number)
{
    static const struct stream_kind kind = { pump, destroy };
    /* A closed stream keeps its bytes until its owner has taken them, so it counts too. */
    size_t most = link->config.max_streams;
    bool has_room = link->stream_count < most && link->stream_count + link->closed_count < 2 * most;
    struct link_stream *self = has_room ? calloc(1, sizeof *self) : NULL;
    if (!self)
        return NULL;
    if (stream_init(&self->stream, &kind, link->loop) < 0) {
        stream_destroy(&self->stream);
        return NULL;
    }
    self->link = link;
    self->number = number;
    self->may_send = self->may_receive = STREAM_WINDOW;
    LIST_INSERT_HEAD(&link->buckets[number / 2 % LINK_BUCKETS], self, bucket);
    link->stream_count++;
    return self;
}

static int on_data(struct link_stream *self, struct reader *payload)
{
    size_t len = payload->left;
    if (len > self->may_receive || self->stream.input_ended)
        return -EBADMSG;
    self->may_receive -= len;
    /* What is thrown away does not wake the stream, so a peer cannot make it linger for ever. */
    if (self->stream.released)
        return 0;
    return evbuffer_add(self->stream.input, reader_bytes(payload, len), len) < 0 ? -ENOMEM : 0;
}

static int on_credit(struct link_stream *self, struct reader *payload)
{
    uint32_t credit = reader_u32(payload);
    if (credit > STREAM_WINDOW - self->may_send)
        return -EBADMSG;
    self->may_send += credit;
    stream_wake(&self->stream);
    return 0;
}

static int on_finish(struct link_stream *self, struct reader *payload)
{
    if (self->stream.input_ended)
        return -EBADMSG;
    stream_end_input(&self->stream, false);
    return 0;
}

static void cut(struct link_stream *self)
{
    stream_end_input(&self->stream, true);
    stream_refuse_output(&self->stream);
}

static int on_close(struct link_stream *self, struct reader *payload)
{
    self->closed_by_peer = true;
    self->link->stream_count--;
    self->link->closed_count++;
    cut(self);
    return 0;
}

int link_stream_receive(struct link *link, struct frame *frame)
{
    static int (*const receivers[FRAME_KINDS])(struct link_stream *, struct reader *) = {
        [FRAME_DATA] = on_data,
        [FRAME_CREDIT] = on_credit,
        [FRAME_FINISH] = on_finish,
        [FRAME_CLOSE] = on_close,
    };
    struct link_stream *self;
    LIST_FOREACH(self, &link->buckets[frame->number / 2 % LINK_BUCKETS], bucket)
        if (self->number == frame->number && !self->closed_by_peer)
            return receivers[frame->kind](self, &frame->payload);
    /* The peer may send frames before it sees our CLOSE. But a stream that never existed is a
     * fault. */
    bool is_own = frame->number % 2 == link->last_own % 2;
    return frame->number <= (is_own ? link->last_own : link->last_peer) ? 0 : -EBADMSG;
}

void link_streams_wake(struct link *link)
{
    struct link_stream *self;
    for (size_t i = 0; i < LINK_BUCKETS; i++)
        LIST_FOREACH(self, &link->buckets[i], bucket)
            if (evbuffer_get_length(self->stream.output) > 0)
                stream_wake(&self->stream);
}

void link_streams_cut(struct link *link)
{
    for (size_t i = 0; i < LINK_BUCKETS; i++) {
        for (struct link_stream *self = LIST_FIRST(&link->buckets[i]), *next; self; self = next) {
            next = LIST_NEXT(self, bucket);
            detach(self);
            cut(self);
        }
    }
}
