/* The frames of a link: a kind (1 byte), a length (3), a number (4), then the payload. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/reader.h"

#define FRAME_HEADER_SIZE 8
#define FRAME_PAYLOAD_MAX (128 * KIB)

enum frame_kind {
    FRAME_MESSAGE = 1, /* the number is the message's type; for all others it names a stream */
    FRAME_OPEN,        /* the stream's type, then its fields */
    FRAME_DATA,
    FRAME_CREDIT, /* how many more bytes the sender of this frame will take */
    FRAME_FINISH, /* no more data from this side */
    FRAME_CLOSE,  /* this side has gone; without a FINISH before it, the stream was cut */
    FRAME_KINDS,
};

struct frame {
    enum frame_kind kind;
    uint32_t number;
    struct reader payload;
};

/* Gives the size of the frame that starts at BYTES, 0 if it is not all there yet, or -EBADMSG. */
int frame_parse(const void *bytes, size_t len, struct frame *frame);
void frame_header(uint8_t header[FRAME_HEADER_SIZE], enum frame_kind kind, uint32_t number,
                  size_t payload_len);
