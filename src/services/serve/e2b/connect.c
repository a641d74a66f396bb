#include "services/serve/e2b/connect.h"

#include "services/serve/exchange.h"

#define HEADER_SIZE 5
#define FLAG_END 2

int object_parse(const void *bytes, size_t len, json_t **object, struct error *err)
{
    json_error_t fault = { 0 };
    *object = len ? json_loadb(bytes, len, JSON_REJECT_DUPLICATES, &fault) : json_object();
    if (!*object)
        return fail(err, -EINVAL, "the body is not JSON: line %d, column %d: %s", fault.line,
                    fault.column, fault.text);
    return json_is_object(*object) ? 0 : fail(err, -EINVAL, "the body must be a JSON object");
}

int connect_parse(const void *bytes, size_t len, json_t **message, struct error *err)
{
    struct reader reader = reader_of(bytes, len);
    uint8_t flag = reader_u8(&reader);
    size_t size;
    const void *payload = reader_blob(&reader, &size);
    if (flag != 0)
        return fail(err, -EINVAL, "the body must be frames of JSON that are not compressed");
    if (reader.failed)
        return 0;
    TRY(object_parse(payload, size, message, err));
    return (int)(HEADER_SIZE + size);
}

static int put_frame(struct buf *out, uint8_t flag, json_t *message)
{
    AUTO_JSON *owned = message;
    AUTO_BUF struct buf text = { 0 };
    if (json_append_to(&text, owned) < 0)
        return out->failed = -ENOMEM;
    buf_put_u8(out, flag);
    return buf_put_blob(out, text.data, text.len);
}

int connect_put(struct buf *out, json_t *message)
{
    return put_frame(out, 0, message);
}

int connect_put_end(struct buf *out, const struct error *failure)
{
    return put_frame(out, FLAG_END,
                     failure ? json_pack("{s:o}", "error", connect_error(failure)) : json_object());
}
