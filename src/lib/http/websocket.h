/* WebSocket frames (RFC 6455): reading and writing one, and scrubbing what a server sends. */
#pragma once

#include "lib/base/reader.h"
#include "lib/http/scrub.h"

#define WEBSOCKET_FRAME_KEPT MIB
#define WEBSOCKET_MASK_SIZE 4
#define WEBSOCKET_HEADER_MAX 14

/* The first byte of a frame: flags, and the opcode. */
enum {
    WEBSOCKET_FINAL = 0x80,
    WEBSOCKET_OPCODE = 0x0f,
    WEBSOCKET_IS_CONTROL = 0x08,
    WEBSOCKET_TEXT = 1,
    WEBSOCKET_CLOSE = 8,
};

/* Reads the header of a frame from a server, and gives its first byte. -EAGAIN if the header is
 * incomplete; -EBADMSG if the frame is masked, compressed or malformed. */
int websocket_read_header(struct reader *input, uint64_t *payload_len);
/* The same for a frame from a client, which must be masked. */
int websocket_read_client_header(struct reader *input, uint64_t *payload_len,
                                 uint8_t mask[WEBSOCKET_MASK_SIZE]);
/* MASK is four random bytes in a frame from a client, and NULL in a frame from a server. */
int websocket_put_frame(struct buf *out, uint8_t first, const uint8_t *mask, const char *payload,
                        size_t len);
/* The same without the payload, which the caller masks and appends. */
int websocket_put_header(struct buf *out, uint8_t first, const uint8_t *mask, size_t len);

/* The state of websocket_scrub. Starts as { 0 }. */
struct websocket {
    uint8_t header[10];
    size_t header_len;
    bool in_payload;
    uint64_t left;   /* of this frame's payload */
    bool in_message; /* more frames of this message will follow */
    uint8_t opcode;  /* for the next data frame that is written */
    struct buf data;
    struct buf control;
};

void websocket_free(struct websocket *socket);
/* Takes the next piece of the server's bytes. A secret is found even if it spans the frames of a
 * message, and a frame is split only if it is larger than WEBSOCKET_FRAME_KEPT. -EBADMSG for a
 * frame that cannot be scrubbed. */
int websocket_scrub(struct websocket *socket, struct scrubber *scrubber, const char *bytes,
                    size_t len, struct buf *out);
