/* What a box may write to the user's terminal. Text, colour and cursor movement pass. What would
 * reach past the screen (the clipboard, files, a printer, a terminal further out) or type back text
 * of the box's choosing is dropped. A sequence is passed on only once it is whole and has been
 * judged. */
#pragma once

#include "lib/base/buf.h"

#define SEQUENCE_MAX (4 * KIB)
#define SAVE_TITLE "\033[22;2t"
/* The empty title is for a terminal that cannot restore one. */
#define RESTORE_TITLE "\033]2;\a\033[23;2t"

struct terminal_filter {
    bool only_colours; /* for a replay: no other sequence passes */
    int state;
    char held[SEQUENCE_MAX]; /* the sequence or character so far */
    size_t held_len;
    bool overflowed;
    /* What would have to be undone, were the box to end now. */
    bool changed_modes;
    bool on_alternate_screen;
    unsigned saved_titles;
    /* What a terminal that joins now would have to be told. */
    unsigned switched_modes; /* bits, by the table in terminal_filter.c */
    unsigned long kitty_keys, xterm_keys;
    bool has_set_title; /* the filter never clears this */
};

/* Appends to OUT what may pass. */
int terminal_filter_feed(struct terminal_filter *filter, const char *bytes, size_t len,
                         struct buf *out);
/* True if the program draws the screen or edits a line, so that other text would spoil it. */
bool terminal_filter_is_drawing(const struct terminal_filter *filter);
/* Appends the sequences that put a fresh terminal in the modes that the program has asked for. */
int terminal_filter_put_modes(const struct terminal_filter *filter, struct buf *out);
