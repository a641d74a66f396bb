/* Turns a reply into the records of lib/link/inspector.h: its content, and a model's usage.
 *
 *   reply.c           finds the framing, and writes the records
 *   reply_sse.c       finds the JSON in server-sent events
 *   reply_aws.c       and in AWS's binary events
 *   reply_scan.c      splits the JSON into tokens
 *   reply_fields.c    says what they mean, for each protocol
 *   reply_event.c     gathers those of one event
 *   reply_usage.c     adds up the events, and decides when the count is final
 *   mcp_list.c        takes the place of the last three, for an MCP server */
#pragma once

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
