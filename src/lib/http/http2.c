#include "lib/http/http2.h"

#include "lib/base/error.h"
#include "lib/base/reader.h"

#include <string.h>
#include <sys/param.h>

#define PREFACE "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
#define OPENING_MAX (64 * KIB)

enum {
    DATA = 0,
    HEADERS = 1,
    SETTINGS = 4,
    GOAWAY = 7,
    END_STREAM = 1,
    ACK = 1,
    END_HEADERS = 4,
};

int http2_begins(const char *bytes, size_t len)
{
    if (len > 0 && memcmp(bytes, PREFACE, MIN(len, strlen(PREFACE))) != 0)
        return 0;
    return len < strlen(PREFACE) ? -EAGAIN : 1;
}

int http2_first_stream(const char *bytes, size_t len)
{
    struct reader reader = reader_of(bytes, len);
    reader_bytes(&reader, strlen(PREFACE));
    while (!reader.failed) {
        uint32_t size_and_type = reader_u32(&reader);
        reader_u8(&reader);
        int stream = (int)(reader_u32(&reader) & INT32_MAX);
        if (reader_bytes(&reader, size_and_type >> 8) && (size_and_type & 0xff) == HEADERS)
            return stream > 0 ? stream : -EBADMSG;
    }
    return len >= OPENING_MAX ? -EBADMSG : 0;
}

/* Empties PAYLOAD, for the next frame. */
static int put_frame(struct buf *out, uint8_t type, uint8_t flags, uint32_t stream,
                     struct buf *payload)
{
    TRY(payload->failed);
    buf_put_u32(out, (uint32_t)payload->len << 8 | type);
    buf_put_u8(out, flags);
    buf_put_u32(out, stream);
    buf_add(out, payload->data, payload->len);
    buf_reset(payload);
    return out->failed;
}

/* A literal in HPACK, whose lengths go on in a second byte from 127. */
static void put_field(struct buf *out, const char *name, const char *value)
{
    size_t len = MIN(strlen(value), 254);
    buf_put_u16(out, (uint16_t)strlen(name));
    buf_add_text(out, name);
    buf_put_u8(out, (uint8_t)MIN(len, 127));
    if (len >= 127)
        buf_put_u8(out, (uint8_t)(len - 127));
    buf_add(out, value, len);
}

int http2_put_settings(struct buf *out)
{
    return put_frame(out, SETTINGS, 0, 0, &(struct buf){ 0 });
}

int http2_put_refusal(struct buf *out, uint32_t stream, const char *why)
{
    AUTO_BUF struct buf payload = { 0 };
    TRY(put_frame(out, SETTINGS, ACK, 0, &payload));
    put_field(&payload, ":status", "403");
    put_field(&payload, "content-type", "application/json");
    put_field(&payload, "grpc-message", why);
    TRY(put_frame(out, HEADERS, END_HEADERS, stream, &payload));
    buf_printf(&payload, "{\"error\":{\"message\":\"cordon: %s\"}}\n", why);
    TRY(put_frame(out, DATA, END_STREAM, stream, &payload));
    buf_put_u32(&payload, stream);
    buf_put_u32(&payload, 0);
    buf_add_text(&payload, why);
    return put_frame(out, GOAWAY, 0, 0, &payload);
}
