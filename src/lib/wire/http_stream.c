#include "lib/wire/http_stream.h"

#include <string.h>
#include <sys/param.h>

/* Most heads, and any chunk's framing, are smaller: what follows them is then not copied. */
#define LIKELY_HEAD (4 * KIB)
#define LIKELY_FRAMING 32

const char *stream_peek(struct stream *stream, size_t max, size_t *len)
{
    *len = MIN(evbuffer_get_length(stream->input), max);
    return *len == 0 ? "" : (const char *)evbuffer_pullup(stream->input, (ssize_t)*len);
}

int stream_take_head(struct stream *stream, http_parser *parse, struct http_head *head,
                     struct error *err)
{
    for (size_t max = LIKELY_HEAD;; max = HTTP_HEAD_MAX) {
        size_t len;
        const char *bytes = stream_peek(stream, max, &len);
        int size = bytes ? parse(bytes, len, head, err) : fail_memory(err);
        if (size > 0)
            evbuffer_drain(stream->input, (size_t)size);
        if (size != 0 || len < max || max == HTTP_HEAD_MAX)
            return size;
    }
}

ssize_t stream_find_content(struct stream *stream, struct http_body *body)
{
    while (body->content == 0 && !body->ended && evbuffer_get_length(stream->input) > 0) {
        char bytes[LIKELY_FRAMING];
        ssize_t len = evbuffer_copyout(stream->input, bytes, sizeof bytes);
        ssize_t used = len > 0 ? http_body_skip(body, bytes, (size_t)len) : -EIO;
        TRY(used);
        evbuffer_drain(stream->input, (size_t)used);
    }
    return (ssize_t)MIN(body->content, evbuffer_get_length(stream->input));
}

int stream_put(struct stream *stream, const void *bytes, size_t len)
{
    return len > 0 && evbuffer_add(stream->output, bytes, len) < 0 ? -ENOMEM : 0;
}

int stream_put_buf(struct stream *stream, const struct buf *buf)
{
    TRY(buf->failed);
    return stream_put(stream, buf->data, buf->len);
}

int stream_put_content(struct stream *stream, struct evbuffer *from, size_t len, bool as_chunk)
{
    if (len == 0)
        return 0;
    if ((as_chunk && evbuffer_add_printf(stream->output, "%zx\r\n", len) < 0) ||
        bytes_move(from, stream->output, len) < 0)
        return -ENOMEM;
    return as_chunk ? stream_put(stream, "\r\n", 2) : 0;
}

int stream_put_chunk(struct stream *stream, const struct buf *content)
{
    if (content->len == 0)
        return content->failed;
    if (evbuffer_add_printf(stream->output, "%zx\r\n", content->len) < 0)
        return -ENOMEM;
    TRY(stream_put_buf(stream, content));
    return stream_put(stream, "\r\n", 2);
}

int stream_put_last_chunk(struct stream *stream)
{
    static const char last[] = "0\r\n\r\n";
    return stream_put(stream, last, strlen(last));
}
