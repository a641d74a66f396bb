#include "lib/wire/large_message.h"

struct receiver {
    struct stream *stream;
    struct buf content;
    void (*on_message)(void *owner, struct reader *content);
    void *owner;
};

static void on_change(void *context)
{
    struct receiver *receiver = context;
    struct buf *content = &receiver->content;
    size_t len = evbuffer_get_length(receiver->stream->input);
    char *room = buf_reserve(content, len);
    if (room && evbuffer_remove(receiver->stream->input, room, len) == (int)len)
        buf_commit(content, len);
    if (room && !receiver->stream->input_ended)
        return;
    struct reader reader = reader_of(content->data, content->len);
    receiver->on_message(receiver->owner, room && !receiver->stream->cut ? &reader : NULL);
    stream_close(&receiver->stream);
    buf_free(content);
    free(receiver);
}

int large_message_receive(struct stream *stream, size_t limit,
                          void (*on_message)(void *owner, struct reader *content), void *owner)
{
    struct receiver *receiver = malloc(sizeof *receiver);
    if (!receiver) {
        stream_abort(&stream);
        return -ENOMEM;
    }
    *receiver = (struct receiver){ stream, { .limit = limit }, on_message, owner };
    stream_watch(stream, on_change, receiver);
    return 0;
}
