#include "confined/inspector/strict_json.h"

#include "lib/base/text.h"

#include <ctype.h>
#include <float.h>
#include <sys/param.h>

#define REPLACEMENT_CHARACTER 0xfffd

struct parser {
    const char *start, *at, *end;
    /* Where the next string or number is decoded. Before it are the keys of the open objects. No
     * text grows when it is decoded, so the input's size is room enough. */
    char *scratch;
    size_t depth, values;
    struct error *err;
};

static int refuse(const struct parser *parser, const char *cause)
{
    return fail(parser->err, -EBADMSG, "its JSON %s, at byte %td", cause,
                parser->at - parser->start);
}

static int malformed(const struct parser *parser)
{
    return refuse(parser, parser->at < parser->end ? "is not valid" : "ends too soon");
}

static char peek(const struct parser *parser)
{
    return parser->at < parser->end ? *parser->at : '\0';
}

/* BYTE is not NUL. */
static bool take(struct parser *parser, char byte)
{
    bool is_next = peek(parser) == byte;
    parser->at += is_next;
    return is_next;
}

static bool take_literal(struct parser *parser, const char *word)
{
    size_t len = strlen(word);
    bool is_next = (size_t)(parser->end - parser->at) >= len && memcmp(parser->at, word, len) == 0;
    parser->at += is_next ? len : 0;
    return is_next;
}

static void skip_blanks(struct parser *parser)
{
    const char *at = parser->at;
    while (at < parser->end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    parser->at = at;
}

static bool take_punctuation(struct parser *parser, char byte)
{
    skip_blanks(parser);
    return take(parser, byte);
}

static bool take_digits(struct parser *parser)
{
    const char *first = parser->at;
    while (isdigit((uint8_t)peek(parser)))
        parser->at++;
    return parser->at > first;
}

/* The value of the \uXXXX that comes next, or -1. */
static long peek_code_unit(const struct parser *parser)
{
    if (parser->end - parser->at < 6 || memcmp(parser->at, "\\u", 2) != 0)
        return -1;
    long unit = 0;
    for (const char *digit = parser->at + 2; digit < parser->at + 6; digit++) {
        if (!isxdigit((uint8_t)*digit))
            return -1;
        unit = unit * 16 + (*digit & 0xf) + (*digit > '9' ? 9 : 0);
    }
    return unit;
}

/* Gives the character that the escape stands for, or -1. */
static long take_escape(struct parser *parser)
{
    static const char letters[] = "n\"\\t/rbf", meanings[] = "\n\"\\\t/\r\b\f";
    const char *letter = parser->end - parser->at > 1 ? strchr(letters, parser->at[1]) : NULL;
    if (letter && *letter) {
        parser->at += 2;
        return meanings[letter - letters];
    }
    long unit = peek_code_unit(parser);
    parser->at += unit < 0 ? 0 : 6;
    if (unit < 0xd800 || unit > 0xdfff)
        return unit;
    long low = peek_code_unit(parser);
    if (unit > 0xdbff || low < 0xdc00 || low > 0xdfff)
        return REPLACEMENT_CHARACTER;
    parser->at += 6;
    return 0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00);
}

static char *put_utf8(char *out, long point)
{
    static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = (char)(leads[more] | point >> 6 * more);
    while (more-- > 0)
        *out++ = (char)(0x80 | (point >> 6 * more & 0x3f));
    return out;
}

/* Nearly all of a request's bytes pass through this loop. */
static char *copy_plain(struct parser *parser, char *out)
{
    const char *at = parser->at, *end = parser->end;
    while (at < end && (int8_t)*at >= ' ' && *at != '"' && *at != '\\')
        *out++ = *at++;
    parser->at = at;
    return out;
}

/* Decodes what follows an opening quote into the scratch space. */
static int read_string(struct parser *parser, bool is_key, size_t *len)
{
    char *out = copy_plain(parser, parser->scratch);
    for (; !take(parser, '"'); out = copy_plain(parser, out)) {
        if ((uint8_t)peek(parser) < ' ')
            return malformed(parser);
        if (peek(parser) != '\\') {
            size_t width = utf8_decode(parser->at, parser->end - parser->at, &(uint32_t){ 0 });
            if (width == 0)
                return refuse(parser, "is not valid UTF-8");
            out = mempcpy(out, parser->at, width);
            parser->at += width;
            continue;
        }
        long point = take_escape(parser);
        if (point < 0)
            return malformed(parser);
        if (is_key && point == 0)
            return refuse(parser, "has a NUL in a key");
        if (is_key && point < 0x80 && (isalnum((int)point) || point == '_' || point == '-'))
            return refuse(parser, "has a needless escape in a key");
        out = put_utf8(out, point);
    }
    *len = (size_t)(out - parser->scratch);
    return 0;
}

static int read_number(struct parser *parser, json_t **value)
{
    const char *first = parser->at;
    take(parser, '-');
    if (!take(parser, '0') && !take_digits(parser))
        return malformed(parser);
    if (take(parser, '.') && !take_digits(parser))
        return malformed(parser);
    if (take(parser, 'e') || take(parser, 'E')) {
        parser->at += peek(parser) == '+' || peek(parser) == '-';
        if (!take_digits(parser))
            return malformed(parser);
    }
    *(char *)mempcpy(parser->scratch, first, parser->at - first) = '\0';
    char *rest;
    errno = 0;
    json_int_t whole = strtoll(parser->scratch, &rest, 10);
    if (!*rest && errno == 0) {
        *value = json_integer(whole);
        return 0;
    }
    /* Jansson has no value for infinity. */
    double real = strtod(parser->scratch, NULL);
    *value = json_real(MAX(-DBL_MAX, MIN(real, DBL_MAX)));
    return 0;
}

static int read_value(struct parser *parser, json_t **value);

static int read_element(struct parser *parser, json_t *array)
{
    AUTO_JSON *value = NULL;
    TRY(read_value(parser, &value));
    return json_array_append(array, value) < 0 ? fail_memory(parser->err) : 0;
}

static int read_member(struct parser *parser, json_t *object)
{
    const char *key = parser->scratch;
    size_t len = 0, count = json_object_size(object);
    TRY(take_punctuation(parser, '"') ? read_string(parser, true, &len) : malformed(parser));
    AUTO_JSON *value = NULL;
    parser->scratch += len;
    TRY(take_punctuation(parser, ':') ? read_value(parser, &value) : malformed(parser));
    parser->scratch -= len;
    if (json_object_setn_nocheck(object, key, len, value) < 0)
        return fail_memory(parser->err);
    return json_object_size(object) > count ? 0 : refuse(parser, "has a repeated key");
}

static int read_items(struct parser *parser, json_t *into, char closing)
{
    if (!into)
        return fail_memory(parser->err);
    if (parser->depth == STRICT_JSON_DEPTH_MAX)
        return fail(parser->err, -EMSGSIZE, "its JSON is nested more than %d deep",
                    STRICT_JSON_DEPTH_MAX);
    if (take_punctuation(parser, closing))
        return 0;
    parser->depth++;
    do
        TRY(closing == '}' ? read_member(parser, into) : read_element(parser, into));
    while (take_punctuation(parser, ','));
    parser->depth--;
    return take(parser, closing) ? 0 : malformed(parser);
}

/* *VALUE is to be released whatever the result. */
static int read_value(struct parser *parser, json_t **value)
{
    if (++parser->values > STRICT_JSON_VALUES_MAX)
        return fail(parser->err, -EMSGSIZE, "its JSON has more than %d values",
                    STRICT_JSON_VALUES_MAX);
    if (take_punctuation(parser, '{'))
        return read_items(parser, *value = json_object(), '}');
    if (take(parser, '['))
        return read_items(parser, *value = json_array(), ']');
    if (take(parser, '"')) {
        size_t len = 0;
        TRY(read_string(parser, false, &len));
        *value = json_stringn_nocheck(parser->scratch, len);
    } else if (take_literal(parser, "true")) {
        *value = json_true();
    } else if (take_literal(parser, "false")) {
        *value = json_false();
    } else if (take_literal(parser, "null")) {
        *value = json_null();
    } else {
        TRY(read_number(parser, value));
    }
    return *value ? 0 : fail_memory(parser->err);
}

int strict_json_parse(const char *text, size_t len, json_t **value, struct error *err)
{
    if (len == 0)
        return fail(err, -EBADMSG, "it is empty, and must be JSON");
    AUTO_FREE char *scratch = malloc(len + 1);
    if (!scratch)
        return fail_memory(err);
    struct parser parser = { text, text, text + len, scratch, .err = err };
    if (take_literal(&parser, "\xef\xbb\xbf"))
        return fail(err, -EBADMSG, "its JSON starts with a byte-order mark");
    AUTO_JSON *parsed = NULL;
    TRY(read_value(&parser, &parsed));
    skip_blanks(&parser);
    if (parser.at < parser.end)
        return refuse(&parser, "is followed by a second value or other bytes");
    *value = take_ptr(&parsed);
    return 0;
}
