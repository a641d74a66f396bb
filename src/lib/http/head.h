/* Parses the head of an HTTP/1.1 message strictly: whatever two servers might read differently is
 * refused. Two harmless mistakes are repaired: bytes beyond ASCII in a URL are percent-encoded, and
 * blanks before a colon in a reply are dropped. No error text quotes the message, because it may
 * hold a secret. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"
#include "lib/base/reader.h"

#define HTTP_PORT 80
#define HTTP_HEAD_MAX (64 * KIB)
#define HTTP_FIELDS_MAX 256
#define HTTP_METHOD_MAX 32
#define HTTP_TARGET_MAX (16 * KIB)

enum http_framing {
    HTTP_UNFRAMED, /* a request has no body, and a reply's lasts until the connection ends */
    HTTP_SIZED,
    HTTP_CHUNKED,
};

struct http_field {
    const char *name;
    const char *value;
};

struct http_head {
    const char *method; /* these two for a request */
    const char *target;
    unsigned status; /* and these for a reply */
    const char *reason;
    bool is_http10;    /* HTTP/1.0 */
    bool was_repaired; /* a reply had blanks before a colon */
    enum http_framing framing;
    uint64_t length; /* if HTTP_SIZED */
    struct http_field fields[HTTP_FIELDS_MAX];
    size_t field_count;
    char *storage; /* what the strings point into */
};

void http_head_free(struct http_head *head);

/* Each gives the size of the head that starts at BYTES, 0 if it is not all there yet, -EMSGSIZE
 * past a limit, or -EBADMSG. HEAD starts as { 0 }, and is to be freed whatever the result. */
typedef int http_parser(const char *bytes, size_t len, struct http_head *head, struct error *err);
http_parser http_parse_request, http_parse_reply;

/* Encode and decode a request for a link. Decoding checks it as strictly as parsing does. */
int buf_put_request(struct buf *buf, const struct http_head *head);
int reader_request(struct reader *reader, struct http_head *head);

/* Whether a connection's first bytes are a method and a space: 1, 0, or -EAGAIN. */
int http_begins(const char *bytes, size_t len);

/* The value of the first field of that name, in any letter case, or NULL. */
const char *http_field(const struct http_head *head, const char *name);
/* True if some field of that name has WORD in its comma-separated list. */
bool http_lists(const struct http_head *head, const char *name, const char *word);
/* True for a field that describes one connection or its framing, and so is never passed on. */
bool http_is_hop_field(const struct http_head *head, const char *name);
bool http_keeps_alive(const struct http_head *head);
/* True for a request that asks for a WebSocket, and for a reply that accepts one. */
bool http_is_websocket(const struct http_head *head);

/* Whether a server might take NAME for KNOWN, which is in lower case: many read '_' as '-'. */
bool http_same_name(const char *name, const char *known);
/* The same test against a list that ends with NULL. */
bool http_name_among(const char *name, const char *const *known);
bool http_is_method(const char *word);
bool http_is_blank(uint8_t byte);
bool http_is_token_char(uint8_t byte);
bool http_is_value_char(uint8_t byte);
