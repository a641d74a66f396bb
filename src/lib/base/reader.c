#include "lib/base/reader.h"

#include <endian.h>
#include <errno.h>
#include <string.h>

struct reader reader_of(const void *bytes, size_t len)
{
    return (struct reader){ .next = bytes ? bytes : (const void *)"", .left = bytes ? len : 0 };
}

int reader_finish(const struct reader *reader)
{
    return reader->failed || reader->left > 0 ? -EBADMSG : 0;
}

const void *reader_bytes(struct reader *reader, size_t len)
{
    if (reader->failed || len > reader->left) {
        reader->failed = true;
        return NULL;
    }
    const uint8_t *bytes = reader->next;
    reader->next += len;
    reader->left -= len;
    return bytes;
}

static uint64_t read_number(struct reader *reader, size_t width)
{
    const uint8_t *bytes = reader_bytes(reader, width);
    uint64_t value = 0;
    if (bytes)
        memcpy((char *)(&value + 1) - width, bytes, width);
    return be64toh(value);
}

uint8_t reader_u8(struct reader *reader)
{
    return (uint8_t)read_number(reader, 1);
}

uint16_t reader_u16(struct reader *reader)
{
    return (uint16_t)read_number(reader, 2);
}

uint32_t reader_u32(struct reader *reader)
{
    return (uint32_t)read_number(reader, 4);
}

uint64_t reader_u64(struct reader *reader)
{
    return read_number(reader, 8);
}

const void *reader_blob(struct reader *reader, size_t *len)
{
    *len = reader_u32(reader);
    const void *bytes = reader_bytes(reader, *len);
    if (!bytes)
        *len = 0;
    return bytes ?: "";
}

const char *reader_string(struct reader *reader, size_t max)
{
    size_t len;
    const char *text = reader_blob(reader, &len);
    if (len > 0 && len - 1 <= max && strnlen(text, len) == len - 1)
        return text;
    reader->failed = true;
    return "";
}
