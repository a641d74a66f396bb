#include "lib/link/frame.h"

#include <endian.h>
#include <string.h>

static const struct {
    size_t least, most;
} payload_sizes[FRAME_KINDS] = {
    [FRAME_MESSAGE] = { 0, FRAME_PAYLOAD_MAX },
    [FRAME_OPEN] = { 4, FRAME_PAYLOAD_MAX },
    [FRAME_DATA] = { 1, FRAME_PAYLOAD_MAX },
    [FRAME_CREDIT] = { 4, 4 },
    [FRAME_FINISH] = { 0, 0 },
    [FRAME_CLOSE] = { 0, 0 },
};

int frame_parse(const void *bytes, size_t len, struct frame *frame)
{
    struct reader reader = reader_of(bytes, len);
    uint32_t first = reader_u32(&reader), number = reader_u32(&reader);
    if (reader.failed)
        return 0;
    uint32_t kind = first >> 24, size = first & 0xffffff;
    if (kind < FRAME_MESSAGE || kind >= FRAME_KINDS)
        return -EBADMSG;
    if (size < payload_sizes[kind].least || size > payload_sizes[kind].most)
        return -EBADMSG;
    const void *payload = reader_bytes(&reader, size);
    if (!payload)
        return 0;
    *frame = (struct frame){ (enum frame_kind)kind, number, reader_of(payload, size) };
    return (int)(FRAME_HEADER_SIZE + size);
}

void frame_header(uint8_t header[FRAME_HEADER_SIZE], enum frame_kind kind, uint32_t number,
                  size_t payload_len)
{
    uint32_t words[] = { htobe32((uint32_t)kind << 24 | (uint32_t)payload_len), htobe32(number) };
    memcpy(header, words, sizeof words);
}
