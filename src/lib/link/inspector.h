/* The streams that the broker opens to the inspector. The fields of each start with u8 protocol,
 * and string host: where the request goes. */
#pragma once

#include "lib/link/egress.h"

/* The inspector has its link to the broker as EGRESS_FD_EXCHANGES, and no EGRESS_FD_OWN. */

/* Of a request's body or a WebSocket's message, both as it is sent and once it is decoded. */
#define INSPECTED_BODY_MAX (128 * MIB)

enum inspector_type {
    /* Then the request, as buf_put_request writes it. The content is its whole body, without
     * framing. If the request opened a WebSocket, the content is one text message of the client's.
     * After a clean end, the inspector sends the facts (lib/policy/facts.h), and ends too. */
    INSPECT_REQUEST = 1,
    /* Then u16 status, string content_type and, for MCP, the filters of its tools
     * (lib/policy/name_filter.h). The content is the scrubbed body, without framing; with status
     * 101, it is the server's frames. The inspector sends records as it reads, and ends when it has
     * passed everything on. */
    INSPECT_REPLY,
};

/* A record is a u8 kind, a u32 length, and that many bytes. */
#define RECORD_HEADER_SIZE 5

enum record_kind {
    /* The next bytes for the client. On a WebSocket, a record ends only where a message does, so
     * that the broker can put a refusal after it. */
    RECORD_CONTENT = 1,
    /* u8 usage_state, and tokens (lib/policy/token_count.h): the figures for the request so far. It
     * comes before the content that completes them, because a client may exit as soon as it has
     * that. */
    RECORD_USAGE,
};

#define USAGE_RECORD_SIZE 33

enum usage_state {
    USAGE_PARTIAL,    /* more is to come. The output may be an estimate */
    USAGE_FINAL,      /* the provider's own count, or a failure before any output */
    USAGE_UNREPORTED, /* the answer is over, and the provider gave no count */
    /* At the end of a stream that has a count but no closing event: final, unless the server broke
     * the stream off, which only the broker knows. */
    USAGE_FINAL_IF_WHOLE,
    USAGE_STATES,
};
