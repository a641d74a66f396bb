#include "lib/base/fd.h"
#include "lib/wire/link_internal.h"

/* Messages have no flow control, so a peer that asks and never reads is stopped here. */
#define LINK_QUEUE_MAX (8 * MIB)

void link_end(struct link *link, int code, const char *why)
{
    if (link->end.code == 0)
        error_set(&link->end, code, "%s", why);
    event_del(link->readable);
    event_active(link->writable, EV_WRITE, 0);
}

int link_queue(struct link *link, enum frame_kind kind, uint32_t number, const void *payload,
               size_t len)
{
    TRY(link->end.code);
    uint8_t header[FRAME_HEADER_SIZE];
    frame_header(header, kind, number, len);
    if (evbuffer_get_length(link->queue) > LINK_QUEUE_MAX)
        link_end(link, -ENOBUFS, "it does not read what it is sent");
    else if (evbuffer_add(link->queue, header, sizeof header) < 0 ||
             (payload && evbuffer_add(link->queue, payload, len) < 0))
        link_end(link, -ENOMEM, "out of memory");
    /* Written at the end of this iteration of the loop, together with any other queued frames. */
    event_active(link->writable, EV_WRITE, 0);
    return link->end.code;
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
    struct link *link = context;
    if (link->end.code != 0) {
        event_del(link->writable);
        link_streams_cut(link);
        void (*on_end)(void *, const struct error *) = take_ptr(&link->config.on_end);
        struct error why = link->end;
        if (on_end)
            on_end(link->config.owner, &why);
        return;
    }
    /* A peer that has gone may have sent a final message, so only a failed read ends the link. */
    if (evbuffer_get_length(link->queue) > 0 && evbuffer_write(link->queue, fd) < 0 &&
        errno != EAGAIN && errno != EINTR)
        evbuffer_drain(link->queue, SIZE_MAX);
    size_t left = evbuffer_get_length(link->queue);
    if (left > 0)
        event_add(link->writable, NULL);
    if (link->streams_wait && left < LINK_QUEUE_BUSY / 2) {
        link->streams_wait = false;
        link_streams_wake(link);
    }
}

static const struct link_handler *allowed_handler(const struct link *link, uint32_t type)
{
    unsigned state = link->config.state ? *link->config.state : IN_ANY_STATE;
    for (const struct link_handler *row = link->config.handlers; row && row->type; row++)
        if (row->type == type && (row->states & state))
            return row;
    return NULL;
}

static int receive_message(struct link *link, struct frame *frame)
{
    const struct link_handler *handler = allowed_handler(link, frame->number);
    if (!handler || !handler->on_message)
        return -EBADMSG;
    return handler->on_message(link->config.owner, &frame->payload);
}

static int receive_open(struct link *link, struct frame *frame)
{
    const struct link_handler *handler = allowed_handler(link, reader_u32(&frame->payload));
    bool is_new = frame->number > link->last_peer && frame->number % 2 != link->last_own % 2;
    if (!handler || !handler->on_stream || !is_new)
        return -EBADMSG;
    link->last_peer = frame->number;
    struct link_stream *opened = link_stream_new(link, frame->number);
    if (!opened)
        return link_queue(link, FRAME_CLOSE, frame->number, NULL, 0);
    struct stream *stream = &opened->stream;
    int result = handler->on_stream(link->config.owner, &stream, &frame->payload);
    stream_abort(&stream);
    return result;
}

static int receive_frames(struct link *link)
{
    size_t used = 0;
    while (link->end.code == 0) {
        struct frame frame;
        int size = frame_parse(link->received.data + used, link->received.len - used, &frame);
        TRY(size);
        if (size == 0)
            break;
        used += (size_t)size;
        if (frame.kind == FRAME_MESSAGE)
            TRY(receive_message(link, &frame));
        else if (frame.kind == FRAME_OPEN)
            TRY(receive_open(link, &frame));
        else
            TRY(link_stream_receive(link, &frame));
    }
    buf_consume(&link->received, used);
    return 0;
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    struct link *link = context;
    char *room = buf_reserve(&link->received, FRAME_HEADER_SIZE + FRAME_PAYLOAD_MAX);
    if (!room) {
        link_end(link, -ENOMEM, "out of memory");
        return;
    }
    ssize_t got = read(fd, room, FRAME_HEADER_SIZE + FRAME_PAYLOAD_MAX);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (got <= 0) {
        link_end(link, -EPIPE, "it has gone");
        return;
    }
    buf_commit(&link->received, (size_t)got);
    int result = receive_frames(link);
    if (result < 0)
        link_end(link, result, result == -ENOMEM ? "out of memory" : "it broke the protocol");
}

struct link *link_new(struct event_base *loop, int fd, const struct link_config *config)
{
    struct link *link = fd < 0 ? NULL : calloc(1, sizeof *link);
    if (!link) {
        close_fd(&fd);
        return NULL;
    }
    link->config = *config;
    link->loop = loop;
    link->fd = fd;
    link->last_own = config->leads ? 1 : 0;
    link->queue = evbuffer_new();
    link->readable = event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, link);
    link->writable = event_new(loop, fd, EV_WRITE, on_writable, link);
    if (!link->queue || !link->readable || !link->writable || fd_set_nonblocking(fd) < 0 ||
        event_add(link->readable, NULL) < 0)
        link_free(&link);
    return link;
}

void link_free(struct link **owned)
{
    struct link *link = take_ptr(owned);
    if (!link)
        return;
    link_streams_cut(link);
    free_event(&link->readable);
    free_event(&link->writable);
    if (link->queue)
        evbuffer_free(link->queue);
    buf_free(&link->received);
    close_fd(&link->fd);
    free(link);
}

int link_send(struct link *link, uint32_t type, const struct buf *fields)
{
    if (!fields)
        return link_queue(link, FRAME_MESSAGE, type, NULL, 0);
    TRY(fields->len > FRAME_PAYLOAD_MAX ? -EMSGSIZE : fields->failed);
    return link_queue(link, FRAME_MESSAGE, type, fields->data, fields->len);
}

struct stream *link_open(struct link *link, uint32_t type, const struct buf *fields)
{
    AUTO_BUF struct buf payload = { .limit = FRAME_PAYLOAD_MAX };
    buf_put_u32(&payload, type);
    if (fields)
        buf_add(&payload, fields->data, fields->len);
    if (payload.failed || (fields && fields->failed) || link->end.code != 0 ||
        link->last_own > UINT32_MAX - 2)
        return NULL;
    struct link_stream *opened = link_stream_new(link, link->last_own + 2);
    if (!opened)
        return NULL;
    link->last_own += 2;
    link_queue(link, FRAME_OPEN, opened->number, payload.data, payload.len);
    return &opened->stream;
}
