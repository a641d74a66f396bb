/* The frames of a stream in Connect RPC: a flag (1 byte), a length (4), then JSON. No I/O. */
#pragma once

#include "lib/base/json.h"

#define CONNECT_STREAM_TYPE "application/connect+json"

/* Gives the size of the frame that starts at BYTES, 0 if it is not all there yet, or -EINVAL. */
int connect_parse(const void *bytes, size_t len, json_t **message, struct error *err);
/* Takes MESSAGE. */
int connect_put(struct buf *out, json_t *message);
/* FAILURE is NULL if the stream ends without an error. */
int connect_put_end(struct buf *out, const struct error *failure);

/* Parses a request's body, which must be one JSON object. An empty body counts as {}. */
int object_parse(const void *bytes, size_t len, json_t **object, struct error *err);
