#include "lib/link/request.h"

int request_put_fields(const struct buf *fields, struct buf *out)
{
    return fields->failed ? fields->failed : buf_put_blob(out, fields->data, fields->len);
}

int reply_encode(const struct reply *reply, struct buf *out)
{
    AUTO_BUF struct buf fields = { .limit = REQUEST_MESSAGE_MAX };
    buf_put_u8(&fields, reply->state);
    buf_put_string(&fields, reply->id);
    buf_put_string(&fields, reply->text);
    buf_put_string(&fields, reply->placeholder);
    return request_put_fields(&fields, out);
}

int request_find_fields(const void *bytes, size_t len, struct reader *fields)
{
    struct reader whole = reader_of(bytes, len);
    size_t size = reader_u32(&whole);
    if (size > REQUEST_MESSAGE_MAX)
        return -EBADMSG;
    *fields = reader_of(reader_bytes(&whole, size), size);
    return whole.failed ? 0 : (int)(len - whole.left);
}

int request_parse(const void *bytes, size_t len, struct request *request)
{
    struct reader fields;
    int size = request_find_fields(bytes, len, &fields);
    if (size <= 0)
        return size;
    uint8_t kind = reader_u8(&fields), wait = reader_u8(&fields);
    request->subject = reader_string(&fields, REQUEST_TEXT_MAX);
    request->host = reader_string(&fields, REQUEST_TEXT_MAX);
    request->why = reader_string(&fields, REQUEST_TEXT_MAX);
    if (reader_finish(&fields) < 0 || kind >= REQUEST_KINDS || wait > 1)
        return -EBADMSG;
    request->kind = kind;
    request->wait = wait;
    return size;
}
