/* Small operations on strings, and the safe display of text that came from a box. */
#pragma once

#include "lib/base/buf.h"

#include <string.h>

static inline bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* What follows PREFIX in TEXT, or NULL if TEXT does not start with it. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* A new string, or NULL when memory runs out. */
char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Copies TEXT into a fixed field; -ENAMETOOLONG, and "" in the field, if it does not fit. */
int text_copy(char *field, size_t size, const char *text);

/* Turns the BYTES of a file that a person saved, as UTF-8 or UTF-16, into UTF-8 with no byte-order
 * mark. For UTF-16 that is not valid it gives -EILSEQ, and leaves the characters that were. */
int text_decode(struct buf *bytes);
/* A process that will call text_decode when it can no longer open files calls this first. */
int text_decode_preload(void);

/* For what is only ever UTF-8, such as git's ignore files: skips a byte-order mark. */
static inline const char *text_without_mark(const char *text)
{
    return text_after(text, "\xef\xbb\xbf") ?: text;
}

/* The length of the valid UTF-8 sequence at BYTES, or 0. */
size_t utf8_decode(const char *bytes, size_t len, uint32_t *point);

enum escape_mode {
    ESCAPE_LINE,  /* for names and reasons: newline and tab are escaped too */
    ESCAPE_LINES, /* for patches and logs: newline and tab pass */
};

/* Appends BYTES with control, bidirectional and invisible characters and bad UTF-8 escaped. */
int text_escape(struct buf *out, const char *bytes, size_t len, enum escape_mode mode);

/* Finds the likeliest meaning of a mistyped word: pass in each candidate, then read `best`. */
struct suggestion {
    const char *typed;
    const char *best; /* NULL while nothing is close */
    size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);
