/* The box's half of a request. request.c has the monitor's, with the fields in the same order. */
#include "lib/link/request.h"

int request_encode(const struct request *request, struct buf *out)
{
    AUTO_BUF struct buf fields = { .limit = REQUEST_MESSAGE_MAX };
    buf_put_u8(&fields, request->kind);
    buf_put_u8(&fields, request->wait);
    buf_put_string(&fields, request->subject);
    buf_put_string(&fields, request->host);
    buf_put_string(&fields, request->why);
    return request_put_fields(&fields, out);
}

int reply_parse(const void *bytes, size_t len, struct reply *reply)
{
    struct reader fields;
    int size = request_find_fields(bytes, len, &fields);
    if (size <= 0)
        return size;
    uint8_t state = reader_u8(&fields);
    reply->id = reader_string(&fields, REQUEST_ID_LENGTH);
    reply->text = reader_string(&fields, REQUEST_MESSAGE_MAX);
    reply->placeholder = reader_string(&fields, REQUEST_TEXT_MAX);
    if (reader_finish(&fields) < 0 || state >= REPLY_STATES)
        return -EBADMSG;
    reply->state = state;
    return size;
}
