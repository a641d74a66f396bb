#include "lib/base/buf.h"

#include <endian.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void release_storage(struct buf *buf)
{
    if (buf->data)
        explicit_bzero(buf->data, buf->len);
    free(buf->data);
}

void buf_free(struct buf *buf)
{
    release_storage(buf);
    *buf = (struct buf){ .limit = buf->limit };
}

void buf_reset(struct buf *buf)
{
    buf_consume(buf, buf->len);
    buf->failed = 0;
}

static int grow(struct buf *buf, size_t needed)
{
    size_t capacity = buf->capacity * 2 > needed ? buf->capacity * 2 : needed + 63;
    /* Not realloc, which would leave an unwiped copy behind. */
    char *data = malloc(capacity);
    if (!data)
        return -ENOMEM;
    if (buf->data)
        memcpy(data, buf->data, buf->len);
    data[buf->len] = '\0';
    release_storage(buf);
    buf->data = data;
    buf->capacity = capacity;
    return 0;
}

char *buf_reserve(struct buf *buf, size_t len)
{
    size_t limit = buf->limit ? buf->limit : BUF_DEFAULT_LIMIT;
    if (!buf->failed && (len > limit || buf->len > limit - len))
        buf->failed = -EMSGSIZE;
    if (!buf->failed && (!buf->data || buf->len + len >= buf->capacity))
        buf->failed = grow(buf, buf->len + len + 1);
    return buf->failed ? NULL : buf->data + buf->len;
}

void buf_commit(struct buf *buf, size_t len)
{
    buf->len += len;
    buf->data[buf->len] = '\0';
}

void buf_consume(struct buf *buf, size_t len)
{
    if (!buf->data)
        return;
    len = len < buf->len ? len : buf->len;
    buf->len -= len;
    memmove(buf->data, buf->data + len, buf->len);
    explicit_bzero(buf->data + buf->len, len);
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
    char *text = buf_reserve(buf, 0) ? take_ptr(&buf->data) : NULL;
    buf_free(buf);
    return text;
}

int buf_add(struct buf *buf, const void *bytes, size_t len)
{
    char *room = buf_reserve(buf, len);
    if (!room)
        return buf->failed;
    if (len > 0)
        memcpy(room, bytes, len);
    buf_commit(buf, len);
    return 0;
}

int buf_add_text(struct buf *buf, const char *text)
{
    return buf_add(buf, text, strlen(text));
}

int buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int len = vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *room = buf_reserve(buf, len < 0 ? SIZE_MAX : (size_t)len);
    if (!room)
        return buf->failed;
    va_start(args, format);
    vsnprintf(room, (size_t)len + 1, format, args);
    va_end(args);
    buf_commit(buf, (size_t)len);
    return 0;
}

int buf_put_u8(struct buf *buf, uint8_t value)
{
    return buf_add(buf, &value, sizeof value);
}

int buf_put_u16(struct buf *buf, uint16_t value)
{
    value = htobe16(value);
    return buf_add(buf, &value, sizeof value);
}

int buf_put_u32(struct buf *buf, uint32_t value)
{
    value = htobe32(value);
    return buf_add(buf, &value, sizeof value);
}

int buf_put_u64(struct buf *buf, uint64_t value)
{
    value = htobe64(value);
    return buf_add(buf, &value, sizeof value);
}

int buf_put_blob(struct buf *buf, const void *bytes, size_t len)
{
    if (len > UINT32_MAX)
        buf->failed = -EMSGSIZE;
    buf_put_u32(buf, (uint32_t)len);
    return buf_add(buf, bytes, len);
}

int buf_put_string(struct buf *buf, const char *text)
{
    /* The NUL travels too, so that a reader can point into the message without copying. */
    return text ? buf_put_blob(buf, text, strlen(text) + 1) : buf_put_blob(buf, "", 1);
}
