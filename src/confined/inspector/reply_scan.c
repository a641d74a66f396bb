#include "confined/inspector/reply_scan.h"

#include "lib/base/error.h"
#include "lib/base/text.h"

#include <ctype.h>

void scan_start(struct scanner *scanner, const struct field *top)
{
    *scanner = (struct scanner){ .field = top };
}

static const struct field *find_field(const struct field *object, const char *key)
{
    const struct field *row = object ? object->inner : NULL;
    while (row && !(row->key && text_equal(row->key, key)))
        row = row->key ? row + 1 : row->inner;
    return row;
}

static bool is_deep(const struct scanner *scanner)
{
    return scanner->depth > SCAN_DEPTH;
}

static bool is_literal_byte(uint8_t byte)
{
    return isalnum(byte) || byte == '-' || byte == '+' || byte == '.';
}

static void keep(struct scanner *scanner, struct reader *input, size_t len)
{
    const void *bytes = reader_bytes(input, len);
    if (scanner->value_len + len < sizeof scanner->value)
        memcpy(scanner->value + scanner->value_len, bytes, len);
    scanner->value_len += len;
}

static void end_value(struct scanner *scanner)
{
    scanner->expected = scanner->depth > 0 ? EXPECT_COMMA : EXPECT_END;
    scanner->may_close = scanner->depth > 0;
}

/* Ends a key, a string or a literal. */
static int end_scalar(struct scanner *scanner, enum token_kind kind)
{
    scanner->place = BETWEEN_TOKENS;
    scanner->value[scanner->value_len < sizeof scanner->value ? scanner->value_len : 0] = '\0';
    scanner->value_len = 0;
    if (scanner->expected != EXPECT_COLON) {
        end_value(scanner);
        return (int)kind;
    }
    scanner->field = find_field(scanner->open[scanner->depth - 1].field, scanner->value);
    return TOKEN_OTHER;
}

static int scan_string(struct scanner *scanner, struct reader *input)
{
    size_t len = 0;
    bool is_escaped = scanner->place == IN_ESCAPE;
    for (; len < input->left && input->next[len] >= ' '; len++) {
        if (input->next[len] == '"' && !is_escaped)
            break;
        is_escaped = input->next[len] == '\\' && !is_escaped;
    }
    scanner->place = is_escaped ? IN_ESCAPE : IN_STRING;
    keep(scanner, input, len);
    if (len > 0)
        return scanner->expected == EXPECT_COLON ? TOKEN_OTHER : TOKEN_TEXT;
    if (*input->next != '"')
        return -EBADMSG;
    reader_u8(input);
    return end_scalar(scanner, TOKEN_STRING);
}

static int scan_literal(struct scanner *scanner, struct reader *input)
{
    size_t len = 0;
    while (len < input->left && is_literal_byte(input->next[len]))
        len++;
    scanner->place = IN_LITERAL;
    keep(scanner, input, len);
    return len > 0 ? TOKEN_OTHER : end_scalar(scanner, TOKEN_LITERAL);
}

static bool fits_grammar(const struct scanner *scanner, uint8_t byte)
{
    switch (byte) {
    case '{':
    case '[':
        return scanner->expected == EXPECT_TOP || scanner->expected == EXPECT_VALUE;
    case '}':
    case ']':
        return scanner->may_close && scanner->open[scanner->depth - 1].is_array == (byte == ']');
    case '"':
        return scanner->expected == EXPECT_KEY || scanner->expected == EXPECT_VALUE;
    case ':':
        return scanner->expected == EXPECT_COLON;
    case ',':
        return scanner->expected == EXPECT_COMMA;
    default:
        return scanner->expected == EXPECT_VALUE && is_literal_byte(byte);
    }
}

/* Starts an item of an array, or a member of an object. */
static void start_item(struct scanner *scanner)
{
    bool is_item = is_deep(scanner) || scanner->open[scanner->depth - 1].is_array;
    scanner->expected = is_item ? EXPECT_VALUE : EXPECT_KEY;
    scanner->field = is_item && !is_deep(scanner) ? scanner->open[scanner->depth - 1].field : NULL;
}

static int open_bracket(struct scanner *scanner, bool is_array)
{
    if (scanner->depth < SCAN_DEPTH) {
        scanner->open[scanner->depth].field = scanner->field;
        scanner->open[scanner->depth].is_array = is_array;
    }
    scanner->depth++;
    start_item(scanner);
    scanner->may_close = true;
    return TOKEN_OPEN;
}

static int close_bracket(struct scanner *scanner)
{
    scanner->field = is_deep(scanner) ? NULL : scanner->open[scanner->depth - 1].field;
    scanner->depth--;
    end_value(scanner);
    return TOKEN_CLOSE;
}

static int scan_between(struct scanner *scanner, struct reader *input)
{
    if (scan_is_blank(*input->next)) {
        while (input->left > 0 && scan_is_blank(*input->next))
            reader_u8(input);
        return TOKEN_BLANK;
    }
    if (!is_deep(scanner) && !fits_grammar(scanner, *input->next))
        return -EBADMSG;
    if (is_literal_byte(*input->next))
        return scan_literal(scanner, input);
    uint8_t byte = reader_u8(input);
    scanner->may_close = false;
    if (byte == '{' || byte == '[')
        return open_bracket(scanner, byte == '[');
    if (byte == '}' || byte == ']')
        return close_bracket(scanner);
    if (byte == ',') {
        start_item(scanner);
        return TOKEN_COMMA;
    }
    scanner->expected = scanner->expected == EXPECT_KEY ? EXPECT_COLON : EXPECT_VALUE;
    scanner->place = byte == '"' ? IN_STRING : BETWEEN_TOKENS;
    return TOKEN_OTHER;
}

int scan_next(struct scanner *scanner, struct reader *input, struct token *token)
{
    const struct reader start = *input;
    const struct field *before = scanner->field;
    int kind = scanner->place == BETWEEN_TOKENS ? scan_between(scanner, input)
               : scanner->place == IN_LITERAL   ? scan_literal(scanner, input)
                                                : scan_string(scanner, input);
    TRY(kind);
    *token = (struct token){
        .kind = (enum token_kind)kind,
        .bytes = (const char *)start.next,
        .len = start.left - input->left,
        .field = kind == TOKEN_CLOSE ? scanner->field : before,
        .value = scanner->value,
    };
    return 0;
}
