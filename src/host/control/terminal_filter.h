/* What a box may write to the user's terminal. Text, colour and cursor movement pass. What would
 * reach past the screen (the clipboard, files, a printer, a terminal further out) or type back text
 * of the box's choosing is dropped. A sequence is passed on only once it is whole and has been
 * judged. */
#pragma once

#include "lib/base/buf.h"

#define SEQUENCE_MAX (4 * KIB)

struct terminal_filter {
    bool only_colours; /* for a replay: no other sequence passes */
    int state;
    char held[SEQUENCE_MAX]; /* the sequence or character so far */
    size_t held_len;
    bool overflowed;
    /* What would have to be undone, were the box to end now. */
    bool changed_modes;
    bool on_alternate_screen;
};

/* Appends to OUT what may pass. */
int terminal_filter_feed(struct terminal_filter *filter, const char *bytes, size_t len,
                         struct buf *out);
