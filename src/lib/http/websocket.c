#include "lib/http/websocket.h"

#include "lib/base/error.h"
#include "lib/base/reader.h"

#include <sys/param.h>

enum {
    FINAL = 0x80,
    RESERVED = 0x70,
    OPCODE = 0x0f,
    IS_CONTROL = 0x08,
    MASKED = 0x80,
    SHORT_MAX = 125,
    LENGTH_IN_16_BITS = 126,
    LENGTH_IN_64_BITS = 127,
};

void websocket_free(struct websocket *socket)
{
    buf_free(&socket->data);
    buf_free(&socket->control);
}

static int put_frame(struct buf *out, uint8_t first, const char *payload, size_t len)
{
    buf_put_u8(out, first);
    if (len <= SHORT_MAX) {
        buf_put_u8(out, (uint8_t)len);
    } else if (len <= UINT16_MAX) {
        buf_put_u8(out, LENGTH_IN_16_BITS);
        buf_put_u16(out, (uint16_t)len);
    } else {
        buf_put_u8(out, LENGTH_IN_64_BITS);
        buf_put_u64(out, len);
    }
    return buf_add(out, payload, len);
}

/* Starts the payload once the header is whole. */
static int read_header(struct websocket *socket)
{
    struct reader header = reader_of(socket->header, socket->header_len);
    uint8_t first = reader_u8(&header), second = reader_u8(&header), opcode = first & OPCODE;
    socket->left = second == LENGTH_IN_64_BITS   ? reader_u64(&header)
                   : second == LENGTH_IN_16_BITS ? reader_u16(&header)
                                                 : second;
    if (header.failed)
        return 0;
    if ((first & RESERVED) || (second & MASKED) || (opcode & ~IS_CONTROL) > 2)
        return -EBADMSG;
    socket->in_payload = true;
    if (opcode & IS_CONTROL)
        return (first & FINAL) && socket->left <= SHORT_MAX ? 0 : -EBADMSG;
    if (socket->in_message != (opcode == 0))
        return -EBADMSG;
    socket->in_message = !(first & FINAL);
    if (opcode != 0)
        socket->opcode = opcode;
    return 0;
}

static int pass_control(struct websocket *socket, const struct scrubber *scrubber,
                        const char *bytes, size_t len, struct buf *out)
{
    TRY(buf_add(&socket->control, bytes, len));
    if (socket->left > 0)
        return 0;
    AUTO_BUF struct buf clean = { 0 };
    TRY(scrub_whole(scrubber, socket->control.data, socket->control.len, &clean));
    buf_reset(&socket->control);
    return put_frame(out, socket->header[0], clean.data, MIN(clean.len, SHORT_MAX));
}

static int pass_data(struct websocket *socket, struct scrubber *scrubber, const char *bytes,
                     size_t len, struct buf *out)
{
    bool is_last = socket->left == 0 && !socket->in_message;
    TRY(scrub(scrubber, bytes, len, is_last ? HOLD_NOTHING : HOLD_LINE, &socket->data));
    if (socket->left > 0 && socket->data.len < WEBSOCKET_FRAME_KEPT)
        return 0;
    put_frame(out, (is_last ? FINAL : 0) | socket->opcode, socket->data.data, socket->data.len);
    socket->opcode = 0;
    buf_reset(&socket->data);
    return out->failed;
}

int websocket_scrub(struct websocket *socket, struct scrubber *scrubber, const char *bytes,
                    size_t len, struct buf *out)
{
    for (struct reader input = reader_of(bytes, len); input.left > 0;) {
        if (!socket->in_payload) {
            socket->header[socket->header_len++] = reader_u8(&input);
            TRY(read_header(socket));
            if (!socket->in_payload)
                continue;
        }
        size_t taken = MIN(input.left, socket->left);
        const char *payload = reader_bytes(&input, taken);
        socket->left -= taken;
        TRY(socket->header[0] & IS_CONTROL ? pass_control(socket, scrubber, payload, taken, out)
                                           : pass_data(socket, scrubber, payload, taken, out));
        if (socket->left == 0) {
            socket->in_payload = false;
            socket->header_len = 0;
        }
    }
    return 0;
}
