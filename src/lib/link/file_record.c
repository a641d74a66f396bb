#include "lib/link/file_record.h"

#include "lib/link/frame.h"

int file_record_put(struct buf *out, const struct file_record *record)
{
    AUTO_BUF struct buf fields = { .limit = FRAME_PAYLOAD_MAX };
    buf_put_string(&fields, record->path);
    buf_put_string(&fields, record->target);
    buf_put_u16(&fields, record->mode);
    buf_put_u64(&fields, (uint64_t)record->size);
    buf_put_u64(&fields, (uint64_t)record->modified);
    uint8_t header[FRAME_HEADER_SIZE];
    frame_header(header, FRAME_MESSAGE, record->kind, fields.len);
    buf_add(out, header, sizeof header);
    return fields.failed ?: buf_add(out, fields.data, fields.len);
}

int file_record_parse(const void *bytes, size_t len, struct file_record *record)
{
    struct frame frame;
    int size = frame_parse(bytes, len, &frame);
    if (size <= 0)
        return size;
    if (frame.kind != FRAME_MESSAGE || frame.number >= FILE_RECORD_KINDS)
        return -EBADMSG;
    record->kind = frame.number;
    record->path = reader_string(&frame.payload, FILE_RECORD_PATH_MAX);
    record->target = reader_string(&frame.payload, FILE_RECORD_PATH_MAX);
    record->mode = reader_u16(&frame.payload);
    record->size = (int64_t)reader_u64(&frame.payload);
    record->modified = (int64_t)reader_u64(&frame.payload);
    return reader_finish(&frame.payload) < 0 || record->size < 0 ? -EBADMSG : size;
}
