/* Turns a reply into the records of lib/link/inspector.h: its content, and a model's usage. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/reader.h"
#include "lib/policy/policy.h"

#include <event2/buffer.h>

/* A reply holds back only a WebSocket's message or an MCP server's tool, and at most this much. */
#define REPLY_HELD_MAX (64 * MIB)

struct reply;

/* FIELDS are those of INSPECT_REPLY that follow the host. */
int reply_new(enum protocol protocol, struct reader *fields, struct reply **reply);
/* Sets *REPLY, which may be NULL, to NULL. */
void reply_free(struct reply **reply);
/* Takes the next piece of the content, and appends records to OUT. Gives 1 if the stream is to end
 * after those. After a failure, it is to be cut. */
int reply_read(struct reply *reply, const char *bytes, size_t len, struct evbuffer *out);
/* For the clean end of the content. */
int reply_end(struct reply *reply, struct evbuffer *out);
size_t reply_held(const struct reply *reply);

static inline int bytes_add(struct evbuffer *to, const void *bytes, size_t len)
{
    return len > 0 && evbuffer_add(to, bytes, len) < 0 ? -ENOMEM : 0;
}
