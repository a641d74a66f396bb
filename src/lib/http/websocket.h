/* Scrubs what a WebSocket server sends. A secret is found even if it spans the frames of a message,
 * and a frame stays one frame unless it is larger than WEBSOCKET_FRAME_KEPT. */
#pragma once

#include "lib/http/scrub.h"

#define WEBSOCKET_FRAME_KEPT MIB

/* Starts as { 0 }. */
struct websocket {
    uint8_t header[10];
    size_t header_len;
    bool in_payload;
    uint64_t left;   /* of this frame's payload */
    bool in_message; /* more of its frames are to come */
    uint8_t opcode;  /* for the next data frame that is written */
    struct buf data;
    struct buf control;
};

void websocket_free(struct websocket *socket);
/* Takes the next piece of the server's bytes. -EBADMSG for what could not be scrubbed, such as a
 * compressed or masked frame. */
int websocket_scrub(struct websocket *socket, struct scrubber *scrubber, const char *bytes,
                    size_t len, struct buf *out);
