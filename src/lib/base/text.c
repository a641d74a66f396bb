#include "lib/base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

const char *text_after(const char *text, const char *prefix)
{
    size_t len = strlen(prefix);
    return strncmp(text, prefix, len) == 0 ? text + len : NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t len = strlen(text), suffix_len = strlen(suffix);
    return len >= suffix_len && text_equal(text + len - suffix_len, suffix);
}

char *text_format(const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    return len < 0 ? NULL : text;
}

int text_copy(char *field, size_t size, const char *text)
{
    size_t len = strlen(text);
    if (len >= size) {
        field[0] = '\0';
        return -ENAMETOOLONG;
    }
    memmove(field, text, len + 1);
    return 0;
}

size_t utf8_decode(const char *bytes, size_t len, uint32_t *point)
{
    static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
    if (len == 0)
        return 0;
    uint8_t lead = (uint8_t)bytes[0];
    *point = lead;
    if (lead < 0x80)
        return 1;
    size_t width = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc0 || lead > 0xf4 || width > len)
        return 0;
    *point = lead & (0x7fU >> width);
    for (size_t i = 1; i < width; i++) {
        if (((uint8_t)bytes[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | ((uint8_t)bytes[i] & 0x3f);
    }
    bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point < least[width] || *point > 0x10ffff || surrogate ? 0 : width;
}

static bool can_deceive(uint32_t point)
{
    static const uint32_t ranges[][2] = {
        { 0x00, 0x1f },       /* C0 controls */
        { 0x7f, 0x9f },       /* delete, C1 controls */
        { 0x061c, 0x061c },   /* Arabic letter mark */
        { 0x200b, 0x200f },   /* zero widths, direction marks */
        { 0x2028, 0x202e },   /* line separators, embeddings, overrides */
        { 0x2060, 0x2069 },   /* invisible operators, isolates */
        { 0xfeff, 0xfeff },   /* zero-width no-break space */
        { 0xe0000, 0xe007f }, /* tags */
    };
    for (size_t i = 0; i < COUNT(ranges); i++)
        if (point >= ranges[i][0] && point <= ranges[i][1])
            return true;
    return false;
}

int text_escape(struct buf *out, const char *bytes, size_t len, enum escape_mode mode)
{
    buf_add(out, "", 0);
    for (size_t i = 0; i < len && !out->failed;) {
        uint32_t point = 0;
        size_t width = utf8_decode(bytes + i, len - i, &point);
        bool layout = point == '\n' || point == '\t';
        if (width > 0 && (!can_deceive(point) || (layout && mode == ESCAPE_LINES)))
            buf_add(out, bytes + i, width);
        else if (width == 1 && layout)
            buf_add_text(out, point == '\n' ? "\\n" : "\\t");
        else if (width > 1)
            buf_printf(out, "\\u%04x", point);
        else
            buf_printf(out, "\\x%02x", (uint8_t)bytes[i]);
        i += MAX(width, 1);
    }
    return out->failed;
}

#define WORD_MAX 40

/* Edits between two words, where a swap of neighbours counts as one. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t rows = strlen(a), columns = strlen(b);
    if (rows > WORD_MAX || columns > WORD_MAX)
        return SIZE_MAX;
    size_t cost[WORD_MAX + 1][WORD_MAX + 1] = { 0 };
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t replace = cost[i - 1][j - 1] + ((a[i - 1] | 0x20) != (b[j - 1] | 0x20));
            cost[i][j] = MIN(replace, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
    size_t distance = edit_distance(suggestion->typed, candidate);
    size_t tolerated = strlen(suggestion->typed) <= 3 ? 1 : 2;
    if (distance <= tolerated && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
