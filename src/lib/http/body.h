/* Separates a message's content from its framing, in pieces of any size and in constant memory.
 * Chunk extensions and trailers are checked and dropped. */
#pragma once

#include "lib/http/head.h"

#include <sys/types.h>

struct http_body {
    uint64_t content; /* how many of the next bytes are content; take them with http_body_took */
    bool ended;
    bool until_close; /* the body ends only when the connection does */

    bool chunked;
    bool allows_blanks; /* in a reply: after a chunk's size, and before a trailer's colon */
    unsigned char state, after_line;
    uint64_t chunk_size;
    size_t framing_seen;
};

struct http_body http_request_body(const struct http_head *request);
/* Bytes that last as long as their connection. */
struct http_body http_endless_body(void);
struct http_body http_reply_body(const struct http_head *reply, const char *method);

/* Reads framing until content comes or the body ends. Gives the bytes used, or -EBADMSG. */
ssize_t http_body_skip(struct http_body *body, const char *bytes, size_t len);
void http_body_took(struct http_body *body, size_t len);
