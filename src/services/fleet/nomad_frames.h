/* Decodes what Nomad sends on an exec's WebSocket. Nothing here does any I/O. */
#pragma once

#include "lib/base/buf.h"

#define BASE64 sodium_base64_VARIANT_ORIGINAL

struct frames {
    struct buf arrived;
    struct buf message; /* the frames of the next message, so far */
    struct buf errors;  /* the program's standard error, and Nomad's reason for closing */
};

#define FRAMES_INIT                                                         \
    {                                                                       \
        .arrived.limit = MIB, .message.limit = MIB, .errors.limit = 4 * KIB \
    }

void frames_free(struct frames *frames);
/* Takes one message from `arrived`, appends the program's output in it to OUT, and gives 1. Gives 0
 * if more must arrive first, and -EPIPE if the exec has ended or cannot be read. */
int frames_take(struct frames *frames, struct buf *out);
