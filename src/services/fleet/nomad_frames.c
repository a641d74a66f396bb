#include "services/fleet/nomad_frames.h"

#include "lib/base/json.h"
#include "lib/http/websocket.h"

#include <sodium.h>
#include <string.h>

void frames_free(struct frames *frames)
{
    buf_free(&frames->arrived);
    buf_free(&frames->message);
    buf_free(&frames->errors);
}

/* Gives 1 if the frame completes the message, and -EAGAIN if it has not all arrived. */
static int take_frame(struct frames *frames)
{
    struct reader frame = reader_of(frames->arrived.data, frames->arrived.len);
    uint64_t len;
    int first = websocket_read_header(&frame, &len);
    if (first < 0)
        return first == -EAGAIN ? first : -EPIPE;
    const char *payload = reader_bytes(&frame, len);
    if (frame.failed)
        return -EAGAIN;
    bool is_data = !(first & WEBSOCKET_IS_CONTROL),
         is_close = (first & WEBSOCKET_OPCODE) == WEBSOCKET_CLOSE;
    if (is_close && len > sizeof(uint16_t))
        buf_add(&frames->errors, payload + sizeof(uint16_t), len - sizeof(uint16_t));
    if (is_close || (is_data && buf_add(&frames->message, payload, len) < 0))
        return -EPIPE;
    buf_consume(&frames->arrived, frames->arrived.len - frame.left);
    return is_data && (first & WEBSOCKET_FINAL);
}

static int decode_stream(const json_t *message, const char *stream, struct buf *out)
{
    const char *text = json_text_at(json_object_get(message, stream), "data");
    size_t most = text ? strlen(text) : 0, len = 0;
    uint8_t *room = most ? (uint8_t *)buf_reserve(out, most) : NULL;
    if (most && (!room || sodium_base642bin(room, most, text, most, NULL, &len, NULL, BASE64) < 0))
        return -EBADMSG;
    if (len)
        buf_commit(out, len);
    return 0;
}

int frames_take(struct frames *frames, struct buf *out)
{
    int result;
    while ((result = take_frame(frames)) == 0)
        continue;
    if (result < 0)
        return result == -EAGAIN ? 0 : result;
    AUTO_JSON *message = json_loadb(buf_text(&frames->message), frames->message.len, 0, NULL);
    buf_reset(&frames->message);
    if (!message || decode_stream(message, "stderr", &frames->errors) < 0 ||
        decode_stream(message, "stdout", out) < 0 || json_object_get(message, "exited"))
        return -EPIPE;
    return 1;
}
