/* Splits JSON into tokens as it streams past, and says which field of a table each belongs to.
 *
 * Jansson needs a whole text, and many times its size in memory. A box can make a reply as long and
 * as deep as it likes, so replies are read with this scanner, which has a fixed size. It finds a
 * field only by its whole path from the top, so nothing inside a string, or inside a tool's
 * arguments, can pass for one. */
#pragma once

#include "lib/base/reader.h"

/* A table ends with a row that has no key. If that row has `inner`, the table goes on there. The
 * items of an array count as the field that holds the array. */
struct field {
    const char *key;
    int meaning;
    const struct field *inner;
};

enum token_kind {
    TOKEN_BLANK,
    TOKEN_COMMA,
    TOKEN_OPEN,    /* of an object or an array; its one byte says which */
    TOKEN_CLOSE,   /* the same */
    TOKEN_TEXT,    /* a piece of a string value, with its escapes as they are */
    TOKEN_STRING,  /* the quote that ends a string value */
    TOKEN_LITERAL, /* the end of a number, true, false or null. It has no bytes */
    TOKEN_OTHER,
};

struct token {
    enum token_kind kind;
    const char *bytes;
    size_t len;
    const struct field *field; /* NULL if the tables do not list this value */
    const char *value; /* for TOKEN_STRING and TOKEN_LITERAL: all of it, or "" if it is long */
};

/* Deeper than this, only strings and brackets are followed. No table is that deep. */
#define SCAN_DEPTH 16

struct scanner {
    size_t depth; /* how many objects and arrays are open */

    /* The rest is private. */
    enum {
        EXPECT_TOP,
        EXPECT_VALUE,
        EXPECT_KEY,
        EXPECT_COLON,
        EXPECT_COMMA,
        EXPECT_END
    } expected;
    enum {
        BETWEEN_TOKENS,
        IN_STRING,
        IN_ESCAPE,
        IN_LITERAL
    } place;
    bool may_close;
    const struct field *field;
    struct {
        const struct field *field;
        bool is_array;
    } open[SCAN_DEPTH];
    char value[64];
    size_t value_len;
};

/* Starts on a new text, which must be an object or an array. */
void scan_start(struct scanner *scanner, const struct field *top);
/* Takes a token from INPUT, which is not empty. After -EBADMSG, INPUT is at the faulty byte. */
int scan_next(struct scanner *scanner, struct reader *input, struct token *token);

static inline bool scan_is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}
