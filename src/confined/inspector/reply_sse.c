#include "confined/inspector/reply_sse.h"

#include <string.h>

static bool is_line_end(uint8_t byte)
{
    return byte == '\n' || byte == '\r';
}

static enum sse_piece end_line(struct sse *sse, uint8_t byte)
{
    bool is_empty = sse->place <= SSE_IN_NAME && sse->matched == 0;
    enum sse_piece piece = sse->follows_return && byte == '\n' ? SSE_OTHER
                           : sse->place == SSE_IN_DATA         ? SSE_DATA_END
                           : is_empty                          ? SSE_EVENT_END
                                                               : SSE_OTHER;
    *sse = (struct sse){ .place = SSE_IN_NAME, .follows_return = byte == '\r' };
    return piece;
}

static void match_name(struct sse *sse, char byte)
{
    static const char name[] = "data:", byte_order_mark[] = "\xef\xbb\xbf";
    if (sse->place == SSE_IN_MARK && byte && strchr(byte_order_mark, byte))
        return;
    sse->place = byte != name[sse->matched++] ? SSE_IN_OTHER
                 : name[sse->matched]         ? SSE_IN_NAME
                                              : SSE_IN_DATA;
}

enum sse_piece sse_next(struct sse *sse, struct reader *input)
{
    if (is_line_end(*input->next))
        return end_line(sse, reader_u8(input));
    sse->follows_return = false;
    if (sse->place <= SSE_IN_NAME) {
        match_name(sse, (char)reader_u8(input));
        return SSE_OTHER;
    }
    size_t len = 0;
    while (len < input->left && !is_line_end(input->next[len]))
        len++;
    reader_bytes(input, len);
    return sse->place == SSE_IN_DATA ? SSE_DATA : SSE_OTHER;
}
