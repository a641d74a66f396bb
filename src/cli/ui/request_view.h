/* How a held request is shown to a person, by `pending` and by `watch`. */
#pragma once

#include "lib/base/json.h"

/* The size of the terminal on FD; zero if it is none. */
struct window {
    size_t columns;
    size_t rows;
};

struct window window_of(int fd);

/* The number of bytes of TEXT that are sure to fit in COLUMNS, or all if that is 0. */
size_t text_fitting(const char *text, size_t columns);

struct layout {
    size_t columns; /* or 0, for lines of any length */
    bool colour;
    size_t preview_lines;
};

/* For standard output. A preview gets a third of the window. */
struct layout layout_of_output(void);

/* Appends whole lines. With columns, none is left for the terminal to wrap, so the box's words can
 * never begin a line of their own; and a long reason or preview is cut, so it cannot push the
 * summary away. */
int request_view(const json_t *request, struct layout layout, struct buf *out);
