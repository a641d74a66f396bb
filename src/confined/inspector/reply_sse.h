/* Finds the data in a stream of server-sent events, without holding any of it. */
#pragma once

#include "lib/base/reader.h"

enum sse_piece {
    SSE_OTHER,
    SSE_DATA,     /* a piece of a data line's value, with any blank that follows the colon */
    SSE_DATA_END, /* the end of such a line, which stands for a newline in the data */
    SSE_EVENT_END,
};

/* Starts as { 0 }. */
struct sse {
    enum {
        SSE_IN_MARK,
        SSE_IN_NAME,
        SSE_IN_DATA,
        SSE_IN_OTHER
    } place;
    size_t matched; /* how much of "data:" this line has started with */
    bool follows_return;
};

/* Takes the next piece from INPUT, which is not empty. */
enum sse_piece sse_next(struct sse *sse, struct reader *input);
