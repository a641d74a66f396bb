#include "lib/http/head.h"

#include "lib/base/text.h"
#include "lib/base/units.h"

#include <ctype.h>
#include <sys/param.h>

#define malformed(err, what) fail(err, -EBADMSG, what)

void http_head_free(struct http_head *head)
{
    free(take_ptr(&head->storage));
    head->field_count = 0;
    head->was_repaired = false;
}

static bool is_method_char(uint8_t byte)
{
    return (byte >= 'A' && byte <= 'Z') || byte == '-' || byte == '_';
}

static bool is_target_char(uint8_t byte)
{
    return byte > ' ' && byte < 0x7f;
}

static bool consists_of(const char *text, bool (*is_allowed)(uint8_t))
{
    while (*text && is_allowed((uint8_t)*text))
        text++;
    return !*text;
}

bool http_is_method(const char *word)
{
    return word[0] && strlen(word) <= HTTP_METHOD_MAX && consists_of(word, is_method_char);
}

int http_begins(const char *bytes, size_t len)
{
    size_t at = 0;
    while (at < len && at < HTTP_METHOD_MAX && is_method_char((uint8_t)toupper((uint8_t)bytes[at])))
        at++;
    return at == len ? -EAGAIN : at > 0 && bytes[at] == ' ';
}

static int note_framing(struct http_head *head, const struct http_field *field, struct error *err)
{
    bool is_length = strcasecmp(field->name, "content-length") == 0;
    if (!is_length && strcasecmp(field->name, "transfer-encoding") != 0)
        return 0;
    if (head->framing != HTTP_UNFRAMED)
        return malformed(err, "it has more than one Content-Length or Transfer-Encoding");
    head->framing = is_length ? HTTP_SIZED : HTTP_CHUNKED;
    if (is_length &&
        (strlen(field->value) > 19 || parse_number(field->value, INT64_MAX, &head->length) < 0))
        return malformed(err, "its Content-Length is not a plain number");
    if (!is_length && (head->is_http10 || strcasecmp(field->value, "chunked") != 0))
        return malformed(err, "its Transfer-Encoding is not HTTP/1.1's `chunked`");
    return 0;
}

static int check_fields(struct http_head *head, struct error *err)
{
    head->framing = HTTP_UNFRAMED;
    head->length = 0;
    for (size_t i = 0; i < head->field_count; i++) {
        const struct http_field *field = &head->fields[i];
        if (!field->name[0] || !consists_of(field->name, http_is_token_char))
            return malformed(err, "a header's name is not one word");
        if (!consists_of(field->value, http_is_value_char))
            return malformed(err, "a header holds a control character");
        TRY(note_framing(head, field, err));
    }
    return 0;
}

static int check_request(struct http_head *head, struct error *err)
{
    size_t hosts = 0;
    if (!http_is_method(head->method))
        return malformed(err, "its method is not a word in capitals");
    if (!head->target[0] || !consists_of(head->target, is_target_char))
        return malformed(err, "its URL holds a character that must be percent-encoded");
    if (strlen(head->target) > HTTP_TARGET_MAX)
        return fail(err, -EMSGSIZE, "its URL is longer than %zu bytes", HTTP_TARGET_MAX);
    for (size_t i = 0; i < head->field_count; i++)
        hosts += strcasecmp(head->fields[i].name, "host") == 0;
    if (hosts > 1 || (hosts == 0 && !head->is_http10))
        return malformed(err, "it does not have exactly one Host header");
    return check_fields(head, err);
}

/* Finds the empty line. After this, every line is known to end with CR LF. */
static int measure(const char *bytes, size_t len, struct error *err)
{
    const char *end = bytes + MIN(len, HTTP_HEAD_MAX);
    for (const char *line = bytes, *feed; (feed = memchr(line, '\n', (size_t)(end - line)));
         line = feed + 1) {
        if (feed == line || feed[-1] != '\r')
            return malformed(err, "a line ends with a bare LF");
        if (feed == line + 1)
            return (int)(feed + 1 - bytes);
    }
    if (len >= HTTP_HEAD_MAX)
        return fail(err, -EMSGSIZE, "its headers are larger than %zu bytes", HTTP_HEAD_MAX);
    return 0;
}

static char *take_line(char **rest)
{
    char *line = strsep(rest, "\n");
    line[strlen(line) - 1] = '\0';
    return line;
}

/* Gives true if TEXT ended with a blank. */
static bool drop_final_blanks(char *text)
{
    size_t whole = strlen(text), len = whole;
    while (len > 0 && http_is_blank((uint8_t)text[len - 1]))
        text[--len] = '\0';
    return len < whole;
}

static int add_field(struct http_head *head, char *line, bool is_reply, struct error *err)
{
    if (http_is_blank((uint8_t)line[0]))
        return malformed(err, "a header is folded over two lines");
    char *value = strchr(line, ':');
    if (!value)
        return malformed(err, "a header has no colon");
    if (head->field_count == HTTP_FIELDS_MAX)
        return fail(err, -EMSGSIZE, "it has more than %d headers", HTTP_FIELDS_MAX);
    *value++ = '\0';
    value += strspn(value, " \t");
    drop_final_blanks(value);
    /* RFC 9112, 5.1: a proxy removes these from a reply, and a request that has them is refused. */
    if (is_reply && drop_final_blanks(line))
        head->was_repaired = true;
    head->fields[head->field_count++] = (struct http_field){ line, value };
    return 0;
}

static int read_version(const char *word, struct http_head *head, struct error *err)
{
    head->is_http10 = text_equal(word, "HTTP/1.0");
    if (!head->is_http10 && !text_equal(word, "HTTP/1.1"))
        return malformed(err, "it is neither HTTP/1.1 nor HTTP/1.0");
    return 0;
}

static int finish_request(char *line, struct http_head *head, struct error *err)
{
    head->method = strsep(&line, " ");
    head->target = strsep(&line, " ");
    if (!line)
        return malformed(err, "its first line is not a method, a URL and a version");
    TRY(read_version(line, head, err));
    return check_request(head, err);
}

static int finish_reply(char *line, struct http_head *head, struct error *err)
{
    TRY(read_version(strsep(&line, " "), head, err));
    const char *digits = strsep(&line, " ");
    uint64_t status;
    head->reason = line ? line : "";
    if (!digits || strlen(digits) != 3 || parse_number(digits, 999, &status) < 0 || status < 100 ||
        !consists_of(head->reason, http_is_value_char))
        return malformed(err, "its first line is not a version, a status and a reason");
    head->status = (unsigned)status;
    return check_fields(head, err);
}

/* Percent-encodes the URL as a browser would, before it is checked. In the rest of the first line,
 * an escape is refused just as the original byte would have been. */
static char *copy_request(const char *bytes, size_t len)
{
    AUTO_BUF struct buf copy = { 0 };
    size_t at = 0;
    for (; at < len && bytes[at] != '\n'; at++) {
        if (isascii((uint8_t)bytes[at]))
            buf_add(&copy, bytes + at, 1);
        else
            buf_printf(&copy, "%%%02X", (uint8_t)bytes[at]);
    }
    buf_add(&copy, bytes + at, len - at);
    return buf_take(&copy);
}

static int parse(const char *bytes, size_t len, struct http_head *head, bool is_reply,
                 struct error *err)
{
    int size = len ? measure(bytes, len, err) : 0;
    if (size <= 0)
        return size;
    if (size == 2 || memchr(bytes, '\0', (size_t)size))
        return malformed(err, "it starts with an empty line, or holds a NUL");
    http_head_free(head);
    char *rest = head->storage = (is_reply ? strndup : copy_request)(bytes, (size_t)size - 2);
    if (!rest)
        return fail_memory(err);
    char *first_line = take_line(&rest);
    while (rest && *rest)
        TRY(add_field(head, take_line(&rest), is_reply, err));
    TRY((is_reply ? finish_reply : finish_request)(first_line, head, err));
    return size;
}

int http_parse_request(const char *bytes, size_t len, struct http_head *head, struct error *err)
{
    return parse(bytes, len, head, false, err);
}

int http_parse_reply(const char *bytes, size_t len, struct http_head *head, struct error *err)
{
    return parse(bytes, len, head, true, err);
}

int buf_put_request(struct buf *buf, const struct http_head *head)
{
    buf_put_string(buf, head->method);
    buf_put_string(buf, head->target);
    buf_put_u8(buf, head->is_http10);
    buf_put_u16(buf, (uint16_t)head->field_count);
    for (size_t i = 0; i < head->field_count; i++) {
        buf_put_string(buf, head->fields[i].name);
        buf_put_string(buf, head->fields[i].value);
    }
    return buf->failed;
}

int reader_request(struct reader *reader, struct http_head *head)
{
    size_t len = reader->left;
    const void *bytes = reader_bytes(reader, len);
    http_head_free(head);
    if (!bytes || !(head->storage = malloc(len + 1)))
        return bytes ? -ENOMEM : -EBADMSG;
    struct reader copy = reader_of(memcpy(head->storage, bytes, len), len);
    head->method = reader_string(&copy, HTTP_METHOD_MAX);
    head->target = reader_string(&copy, HTTP_TARGET_MAX);
    head->is_http10 = reader_u8(&copy);
    size_t count = reader_u16(&copy);
    if (count > HTTP_FIELDS_MAX)
        return -EBADMSG;
    for (; head->field_count < count; head->field_count++) {
        head->fields[head->field_count].name = reader_string(&copy, HTTP_HEAD_MAX);
        head->fields[head->field_count].value = reader_string(&copy, HTTP_HEAD_MAX);
    }
    TRY(reader_finish(&copy));
    return check_request(head, NULL);
}
