#include "services/verify/hex.h"

#include <string.h>

static const char digits[] = "0123456789abcdef";

int hex_encode(struct buf *out, const void *bytes, size_t len)
{
    for (const uint8_t *byte = bytes; len > 0; byte++, len--) {
        buf_put_u8(out, digits[*byte >> 4]);
        buf_put_u8(out, digits[*byte & 15]);
    }
    return out->failed;
}

int hex_decode(struct buf *out, const char *text)
{
    for (size_t left = strspn(text, digits); left >= 2; left -= 2, text += 2)
        buf_put_u8(out,
                   (strchr(digits, text[0]) - digits) << 4 | (strchr(digits, text[1]) - digits));
    return out->failed;
}
