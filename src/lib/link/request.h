/* What `cordon request` and `cordon mcp` in a box say to the monitor. A connection carries one
 * request and then its replies, each a blob: its length, then its fields. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/reader.h"

#define REQUEST_ID_LENGTH 8
#define REQUEST_TEXT_MAX 1024
#define REQUEST_MESSAGE_MAX (32 * KIB)

/* Each comment says what the request's `subject` holds. */
enum request_kind {
    REQUEST_HOST,   /* HOST[:PORT] */
    REQUEST_SECRET, /* the secret's name; `host` says where it would go */
    REQUEST_READ,   /* an absolute path */
    REQUEST_LIMIT,  /* KEY=VALUE */
    REQUEST_TOOL,   /* a class or type name of a provider's tools, or SERVER/TOOL for MCP */
    REQUEST_SUDO,   /* "" */
    REQUEST_STATUS, /* the id of an earlier request; this asks for nothing new */
    REQUEST_KINDS,
};

struct request {
    enum request_kind kind;
    bool wait; /* if the first reply is REPLY_HELD, a second brings the answer */
    const char *subject;
    const char *host; /* "" unless the kind has one */
    const char *why;  /* may be "" */
};

enum reply_state {
    REPLY_HELD,
    REPLY_APPROVED,
    REPLY_REFUSED,
    REPLY_INVALID,
    REPLY_STATES,
};

struct reply {
    enum reply_state state;
    const char *id;          /* "" if nothing was held */
    const char *text;        /* a sentence for whoever asked */
    const char *placeholder; /* of a requested secret, else "" */
};

int request_encode(const struct request *request, struct buf *out);
int reply_encode(const struct reply *reply, struct buf *out);

/* Each gives the size of the message that starts at BYTES, 0 if it is not all there yet, or
 * -EBADMSG. The strings point into BYTES. */
int request_parse(const void *bytes, size_t len, struct request *request);
int reply_parse(const void *bytes, size_t len, struct reply *reply);

/* The framing that both halves share. The second gives what the parsers give. */
int request_put_fields(const struct buf *fields, struct buf *out);
int request_find_fields(const void *bytes, size_t len, struct reader *fields);
