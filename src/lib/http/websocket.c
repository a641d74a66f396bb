#include "lib/http/websocket.h"

#include "lib/base/error.h"

#include <sys/param.h>

enum {
    RESERVED = 0x70,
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

int websocket_put_header(struct buf *out, uint8_t first, const uint8_t *mask, size_t len)
{
    uint8_t length = len <= SHORT_MAX    ? (uint8_t)len
                     : len <= UINT16_MAX ? LENGTH_IN_16_BITS
                                         : LENGTH_IN_64_BITS;
    buf_put_u8(out, first);
    buf_put_u8(out, mask ? MASKED | length : length);
    if (length == LENGTH_IN_16_BITS)
        buf_put_u16(out, (uint16_t)len);
    if (length == LENGTH_IN_64_BITS)
        buf_put_u64(out, len);
    return mask ? buf_add(out, mask, WEBSOCKET_MASK_SIZE) : out->failed;
}

int websocket_put_frame(struct buf *out, uint8_t first, const uint8_t *mask, const char *payload,
                        size_t len)
{
    websocket_put_header(out, first, mask, len);
    TRY(buf_add(out, payload, len));
    for (size_t i = 0; mask && i < len; i++)
        out->data[out->len - len + i] = (char)(payload[i] ^ mask[i % WEBSOCKET_MASK_SIZE]);
    return 0;
}

/* MASK_BIT is the one that the sender must have set. */
static int read_header(struct reader *input, uint8_t mask_bit, uint64_t *payload_len)
{
    uint8_t first = reader_u8(input), second = reader_u8(input) ^ mask_bit;
    *payload_len = second == LENGTH_IN_64_BITS   ? reader_u64(input)
                   : second == LENGTH_IN_16_BITS ? reader_u16(input)
                                                 : second;
    if (input->failed)
        return -EAGAIN;
    if ((first & RESERVED) || (second & MASKED) ||
        (first & WEBSOCKET_OPCODE & ~WEBSOCKET_IS_CONTROL) > 2)
        return -EBADMSG;
    bool is_one_short_frame = (first & WEBSOCKET_FINAL) && *payload_len <= SHORT_MAX;
    return (first & WEBSOCKET_IS_CONTROL) && !is_one_short_frame ? -EBADMSG : first;
}

int websocket_read_header(struct reader *input, uint64_t *payload_len)
{
    return read_header(input, 0, payload_len);
}

int websocket_read_client_header(struct reader *input, uint64_t *payload_len,
                                 uint8_t mask[WEBSOCKET_MASK_SIZE])
{
    int first = read_header(input, MASKED, payload_len);
    TRY(first);
    for (size_t i = 0; i < WEBSOCKET_MASK_SIZE; i++)
        mask[i] = reader_u8(input);
    return input->failed ? -EAGAIN : first;
}

/* Starts the payload once the header is complete. */
static int start_frame(struct websocket *socket)
{
    struct reader header = reader_of(socket->header, socket->header_len);
    int first = websocket_read_header(&header, &socket->left);
    if (first < 0)
        return first == -EAGAIN ? 0 : first;
    socket->in_payload = true;
    if (first & WEBSOCKET_IS_CONTROL)
        return 0;
    uint8_t opcode = first & WEBSOCKET_OPCODE;
    if (socket->in_message != (opcode == 0))
        return -EBADMSG;
    socket->in_message = !(first & WEBSOCKET_FINAL);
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
    return websocket_put_frame(out, socket->header[0], NULL, clean.data, MIN(clean.len, SHORT_MAX));
}

static int pass_data(struct websocket *socket, struct scrubber *scrubber, const char *bytes,
                     size_t len, struct buf *out)
{
    bool is_last = socket->left == 0 && !socket->in_message;
    TRY(scrub(scrubber, bytes, len, is_last ? HOLD_NOTHING : HOLD_LINE, &socket->data));
    if (socket->left > 0 && socket->data.len < WEBSOCKET_FRAME_KEPT)
        return 0;
    websocket_put_frame(out, (is_last ? WEBSOCKET_FINAL : 0) | socket->opcode, NULL,
                        socket->data.data, socket->data.len);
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
            TRY(start_frame(socket));
            if (!socket->in_payload)
                continue;
        }
        size_t taken = MIN(input.left, socket->left);
        const char *payload = reader_bytes(&input, taken);
        socket->left -= taken;
        TRY(socket->header[0] & WEBSOCKET_IS_CONTROL
                ? pass_control(socket, scrubber, payload, taken, out)
                : pass_data(socket, scrubber, payload, taken, out));
        if (socket->left == 0) {
            socket->in_payload = false;
            socket->header_len = 0;
        }
    }
    return 0;
}
