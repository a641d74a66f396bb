/* Decodes Base64 that arrives in pieces, which libsodium's decoder cannot. */
#pragma once

#include "lib/base/buf.h"

/* Starts as { 0 }. */
struct base64 {
    unsigned bits, bit_count;
    bool is_padded;
};

/* -EBADMSG for a character that is not of the standard alphabet, or that follows the padding. */
int base64_decode(struct base64 *state, const char *text, size_t len, struct buf *out);
