#include "services/serve/encoding.h"

#include <sodium.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

json_t *json_timestamp(json_int_t seconds)
{
    const time_t year_9999 = 253402300799, bounded = MAX(0, MIN(seconds, year_9999));
    char text[32];
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&bounded, &(struct tm){ 0 }));
    return json_string(text);
}

json_t *json_base64(const void *bytes, size_t len)
{
    size_t size = sodium_base64_encoded_len(len, sodium_base64_VARIANT_ORIGINAL);
    AUTO_FREE char *text = malloc(size);
    return text ? json_string_nocheck(
                      sodium_bin2base64(text, size, bytes, len, sodium_base64_VARIANT_ORIGINAL))
                : NULL;
}

int base64_decode(const char *text, struct buf *out, struct error *err)
{
    size_t len = strlen(text), decoded;
    char *room = buf_reserve(out, len / 4 * 3 + 3);
    if (!room)
        return fail(err, -EMSGSIZE, "the data is too large");
    if (sodium_base642bin((uint8_t *)room, len / 4 * 3 + 3, text, len, NULL, &decoded, NULL,
                          sodium_base64_VARIANT_ORIGINAL) < 0)
        return fail(err, -EINVAL, "the data is not base64");
    buf_commit(out, decoded);
    return 0;
}
