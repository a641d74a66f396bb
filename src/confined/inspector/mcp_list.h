/* Leaves the tools that are denied out of an MCP server's tool lists. It holds back one tool at a
 * time, until it has seen its name; all other bytes pass at once. */
#pragma once

#include "confined/inspector/reply_scan.h"
#include "lib/policy/name_filter.h"

#include <event2/buffer.h>

struct tool_list {
    struct name_filters filters;
    struct evbuffer *held; /* borrowed: a tool, and the comma before it */

    /* The rest is private. */
    struct scanner scanner;
    bool is_skipping; /* the text is not JSON */
    size_t depth;     /* the scanner's, between two tools; 0 outside a list */
    bool holds_comma;
    bool has_passed_tool;
    struct buf name; /* in JSON */
};

void tool_list_free(struct tool_list *list);
/* To be called before each JSON text, and after the last. -EBADMSG if one ended inside a list. */
int tool_list_restart(struct tool_list *list);
/* Takes the next piece of a text, and appends what passes to OUT. -EBADMSG for a list that is not
 * JSON. */
int tool_list_read(struct tool_list *list, const char *bytes, size_t len, struct evbuffer *out);
/* For a line break in the text, which the caller passes on itself. */
int tool_list_break_line(struct tool_list *list, struct evbuffer *out);
