#include "lib/changeset/edit.h"

#include "lib/base/fd.h"
#include "lib/base/reader.h"

#include <limits.h>
#include <string.h>

#define MIXER 0x9e3779b97f4a7c15

static uint64_t mix(uint64_t sum, uint64_t word)
{
    sum = (sum ^ word) * MIXER;
    return sum ^ sum >> 32;
}

uint64_t edit_sum(uint64_t sum, const void *bytes, size_t len)
{
    const uint8_t *next = bytes;
    for (uint64_t word; len >= sizeof word; len -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        sum = mix(sum, word);
    }
    while (len-- > 0)
        sum = mix(sum, *next++);
    return sum;
}

static void put_side(struct buf *out, const struct edit_side *side)
{
    buf_put_u32(out, side->mode);
    buf_put_u64(out, side->size);
    buf_put_u64(out, side->sum);
}

static void read_side(struct reader *fields, struct edit_side *side)
{
    side->mode = reader_u32(fields);
    side->size = reader_u64(fields);
    side->sum = reader_u64(fields);
}

int edit_put(int list, const struct edit *edit)
{
    AUTO_BUF struct buf fields = { 0 }, blob = { 0 };
    buf_put_string(&fields, edit->path);
    put_side(&fields, &edit->before);
    put_side(&fields, &edit->after);
    buf_put_u64(&fields, (uint64_t)edit->mtime);
    TRY(fields.failed ?: buf_put_blob(&blob, fields.data, fields.len));
    return fd_write_all(list, blob.data, blob.len);
}

int edit_put_end(int list)
{
    return fd_write_all(list, &(uint32_t){ 0 }, sizeof(uint32_t));
}

int edit_read(int list, struct buf *bytes, struct edit *edit)
{
    uint8_t header[sizeof(uint32_t)];
    TRY(fd_read_exactly(list, header, sizeof header));
    struct reader fields = reader_of(header, sizeof header);
    size_t len = reader_u32(&fields);
    if (len == 0)
        return 0;
    buf_reset(bytes);
    char *room = buf_reserve(bytes, len);
    TRY(room ? fd_read_exactly(list, room, len) : bytes->failed);
    buf_commit(bytes, len);
    fields = reader_of(room, len);
    edit->path = reader_string(&fields, PATH_MAX - 1);
    read_side(&fields, &edit->before);
    read_side(&fields, &edit->after);
    edit->mtime = (int64_t)reader_u64(&fields);
    return reader_finish(&fields) ?: 1;
}
