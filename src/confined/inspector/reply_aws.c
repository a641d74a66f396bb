/* A message is: u32 its length, u32 that of its headers, a checksum, headers, payload, a checksum.
 * The checksums are left to the client: the box cannot change these bytes. */
#include "confined/inspector/reply_aws.h"

#include "lib/base/text.h"

#include <sys/param.h>

enum {
    PRELUDE_SIZE = 12,
    CHECKSUM_SIZE = 4,
    TYPE_BYTES = 6,
    TYPE_STRING = 7
};

static const struct field wrapper_fields[] = { { "bytes", MEANS_TEXT }, { 0 } };
static const struct field wrapper = { "", .inner = wrapper_fields };

/* Gives "" for one that is too long. */
static void read_text(struct reader *headers, size_t len, char *text, size_t size)
{
    const char *bytes = reader_bytes(headers, len);
    len = bytes && len < size ? len : 0;
    memcpy(text, bytes ?: "", len);
    text[len] = '\0';
}

static int read_headers(struct aws_stream *stream, struct meter *meter, struct reader *headers)
{
    static const uint8_t sizes[] = { 0, 0, 1, 2, 4, 8, 0, 0, 8, 16 }; /* by the value's type */
    while (headers->left > 0 && !headers->failed) {
        char name[32], value[32];
        read_text(headers, reader_u8(headers), name, sizeof name);
        uint8_t type = reader_u8(headers);
        if (type >= COUNT(sizes))
            return -EBADMSG;
        bool has_length = type == TYPE_BYTES || type == TYPE_STRING;
        read_text(headers, has_length ? reader_u16(headers) : sizes[type], value, sizeof value);
        if (text_equal(name, ":event-type") && text_equal(value, "chunk"))
            stream->is_chunk = true;
        else if (text_equal(name, ":event-type"))
            meter_set_kind(meter, event_kind_of(value));
        else if (text_equal(name, ":message-type") && !text_equal(value, "event"))
            meter_set_kind(meter, EVENT_ERROR);
    }
    return reader_finish(headers);
}

static int read_head(struct aws_stream *stream, struct meter *meter, struct reader *input)
{
    stream->head[stream->head_len++] = reader_u8(input);
    if (stream->head_len < PRELUDE_SIZE)
        return 0;
    struct reader head = reader_of(stream->head, stream->head_len);
    size_t len = reader_u32(&head), head_len = PRELUDE_SIZE + (size_t)reader_u32(&head);
    if (head_len > sizeof stream->head || len < head_len + CHECKSUM_SIZE)
        return -EBADMSG;
    if (stream->head_len < head_len)
        return 0;
    stream->head_len = 0;
    stream->left = len - head_len;
    stream->is_chunk = false;
    stream->base64 = (struct base64){ 0 };
    scan_start(&stream->wrapper, &wrapper);
    reader_bytes(&head, CHECKSUM_SIZE);
    return read_headers(stream, meter, &head);
}

static int read_chunk(struct aws_stream *stream, struct meter *meter, const char *bytes, size_t len)
{
    for (struct reader input = reader_of(bytes, len); input.left > 0;) {
        struct token token;
        TRY(scan_next(&stream->wrapper, &input, &token));
        if (token.kind != TOKEN_TEXT || token.field != wrapper_fields)
            continue;
        AUTO_BUF struct buf text = { 0 };
        int result = base64_decode(&stream->base64, token.bytes, token.len, &text);
        meter_read(meter, text.data, text.len);
        TRY(result);
    }
    return 0;
}

static int read_rest(struct aws_stream *stream, struct meter *meter, struct reader *input)
{
    bool is_payload = stream->left > CHECKSUM_SIZE;
    size_t len = MIN(input->left, stream->left - (is_payload ? CHECKSUM_SIZE : 0));
    const char *bytes = reader_bytes(input, len);
    stream->left -= len;
    if (is_payload && stream->is_chunk)
        return read_chunk(stream, meter, bytes, len);
    if (is_payload)
        meter_read(meter, bytes, len);
    if (stream->left == 0)
        meter_end_text(meter);
    return 0;
}

int aws_stream_read(struct aws_stream *stream, struct meter *meter, const char *bytes, size_t len)
{
    for (struct reader input = reader_of(bytes, len); input.left > 0 && !stream->is_broken;) {
        int result =
            stream->left > 0 ? read_rest(stream, meter, &input) : read_head(stream, meter, &input);
        if (result == -ENOMEM)
            return result;
        stream->is_broken = result < 0;
    }
    /* The answer may well go on, so it has not ended. */
    meter->progress.is_unread |= stream->is_broken;
    return 0;
}
