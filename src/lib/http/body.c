#include "lib/http/body.h"

#include "lib/base/text.h"

#include <ctype.h>

/* Between two pieces of content: a size and its extensions, or the trailers. */
#define FRAMING_MAX (8 * KIB)
#define SIZE_DIGITS_MAX 15

enum state {
    AT_SIZE,
    IN_SIZE,
    AFTER_SIZE,
    IN_EXTENSION,
    AT_CONTENT,
    AFTER_CONTENT,
    AT_TRAILER,
    IN_TRAILER_NAME,
    AFTER_TRAILER_NAME,
    IN_TRAILER_VALUE,
    AT_LINE_FEED,
    AT_END,
};

struct http_body http_request_body(const struct http_head *request)
{
    bool chunked = request->framing == HTTP_CHUNKED;
    return (struct http_body){
        .content = request->length,
        .ended = !chunked && request->length == 0,
        .chunked = chunked,
    };
}

struct http_body http_endless_body(void)
{
    return (struct http_body){ .content = UINT64_MAX, .until_close = true };
}

struct http_body http_reply_body(const struct http_head *reply, const char *method)
{
    if (text_equal(method, "HEAD") || reply->status < 200 || reply->status == 204 ||
        reply->status == 304)
        return (struct http_body){ .ended = true };
    if (reply->framing == HTTP_UNFRAMED)
        return http_endless_body();
    struct http_body body = http_request_body(reply);
    body.allows_blanks = true;
    return body;
}

static int end_line(struct http_body *body, enum state next)
{
    body->after_line = next;
    return AT_LINE_FEED;
}

static int read_after_size(struct http_body *body, uint8_t byte)
{
    if (body->allows_blanks && http_is_blank(byte))
        return AFTER_SIZE;
    return byte == ';' ? IN_EXTENSION : byte == '\r' ? end_line(body, AT_CONTENT) : -EBADMSG;
}

static int read_size(struct http_body *body, uint8_t byte)
{
    if (isxdigit(byte) && body->framing_seen <= SIZE_DIGITS_MAX) {
        unsigned digit = isdigit(byte) ? byte - '0' : (byte | 0x20) - 'a' + 10;
        body->chunk_size = body->chunk_size << 4 | digit;
        return IN_SIZE;
    }
    return body->state == AT_SIZE ? -EBADMSG : read_after_size(body, byte);
}

static int read_text(struct http_body *body, uint8_t byte, enum state next_line)
{
    return byte == '\r'               ? end_line(body, next_line)
           : http_is_value_char(byte) ? body->state
                                      : -EBADMSG;
}

static int read_after_trailer_name(const struct http_body *body, uint8_t byte)
{
    if (body->allows_blanks && http_is_blank(byte))
        return AFTER_TRAILER_NAME;
    return byte == ':' ? IN_TRAILER_VALUE : -EBADMSG;
}

static int read_trailer_name(struct http_body *body, uint8_t byte)
{
    if (http_is_token_char(byte))
        return IN_TRAILER_NAME;
    if (body->state == AT_TRAILER)
        return byte == '\r' ? end_line(body, AT_END) : -EBADMSG;
    return read_after_trailer_name(body, byte);
}

static int start_line(struct http_body *body)
{
    body->ended = body->after_line == AT_END;
    if (body->after_line == AT_SIZE)
        body->framing_seen = 0;
    if (body->after_line != AT_CONTENT)
        return body->after_line;
    body->content = body->chunk_size;
    body->chunk_size = 0;
    body->framing_seen = 0;
    return body->content > 0 ? AFTER_CONTENT : AT_TRAILER;
}

static int next_state(struct http_body *body, uint8_t byte)
{
    switch (body->state) {
    case AT_SIZE:
    case IN_SIZE:
        return read_size(body, byte);
    case AFTER_SIZE:
        return read_after_size(body, byte);
    case IN_EXTENSION:
        return read_text(body, byte, AT_CONTENT);
    case AFTER_CONTENT:
        return byte == '\r' ? end_line(body, AT_SIZE) : -EBADMSG;
    case AT_TRAILER:
    case IN_TRAILER_NAME:
        return read_trailer_name(body, byte);
    case AFTER_TRAILER_NAME:
        return read_after_trailer_name(body, byte);
    case IN_TRAILER_VALUE:
        return read_text(body, byte, AT_TRAILER);
    default:
        return byte == '\n' ? start_line(body) : -EBADMSG;
    }
}

ssize_t http_body_skip(struct http_body *body, const char *bytes, size_t len)
{
    size_t used = 0;
    while (used < len && body->content == 0 && !body->ended) {
        if (++body->framing_seen > FRAMING_MAX)
            return -EBADMSG;
        int state = next_state(body, (uint8_t)bytes[used++]);
        TRY(state);
        body->state = (unsigned char)state;
    }
    return (ssize_t)used;
}

void http_body_took(struct http_body *body, size_t len)
{
    body->content -= len;
    if (!body->chunked && body->content == 0)
        body->ended = true;
}
