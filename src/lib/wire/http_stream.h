/* HTTP's parsers on a stream. */
#pragma once

#include "lib/http/body.h"
#include "lib/wire/stream.h"

/* Up to MAX bytes of the input in one piece, without taking them. NULL if memory runs out. */
const char *stream_peek(struct stream *stream, size_t max, size_t *len);
/* Takes a head from the input. Gives what PARSE gives. */
int stream_take_head(struct stream *stream, http_parser *parse, struct http_head *head,
                     struct error *err);
/* Takes framing from the input, and gives how much content lies at its front, or -EBADMSG. */
ssize_t stream_find_content(struct stream *stream, struct http_body *body);
/* Moves LEN bytes from FROM to the output, as one chunk if AS_CHUNK. An empty chunk is not sent. */
int stream_put_content(struct stream *stream, struct evbuffer *from, size_t len, bool as_chunk);
int stream_put_chunk(struct stream *stream, const struct buf *content);
int stream_put_last_chunk(struct stream *stream);
int stream_put(struct stream *stream, const void *bytes, size_t len);
/* Fails if BUF has. */
int stream_put_buf(struct stream *stream, const struct buf *buf);
