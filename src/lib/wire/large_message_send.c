#include "lib/wire/large_message.h"

int large_message_send(struct link *link, uint32_t type, const struct buf *content)
{
    TRY(content->failed);
    struct stream *stream = link_open(link, type, NULL);
    if (!stream || evbuffer_add(stream->output, buf_text(content), content->len) < 0) {
        stream_abort(&stream);
        return -ENOMEM;
    }
    stream_close(&stream);
    return 0;
}
