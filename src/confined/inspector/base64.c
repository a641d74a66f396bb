#include "confined/inspector/base64.h"

#include <string.h>

int base64_decode(struct base64 *state, const char *text, size_t len, struct buf *out)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *room = buf_reserve(out, len);
    if (!room)
        return out->failed;
    size_t size = 0, i = 0;
    for (; i < len && !state->is_padded; i++) {
        const char *digit = memchr(digits, text[i], sizeof digits - 1);
        if (!digit)
            break;
        state->bits = state->bits << 6 | (unsigned)(digit - digits);
        state->bit_count += 6;
        if (state->bit_count >= 8) {
            state->bit_count -= 8;
            room[size++] = (char)(state->bits >> state->bit_count);
        }
    }
    buf_commit(out, size);
    for (; i < len && text[i] == '='; i++)
        state->is_padded = true;
    return i == len ? 0 : -EBADMSG;
}
