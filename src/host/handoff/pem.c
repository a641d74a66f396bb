#include "host/handoff/pem.h"

#include <sodium.h>
#include <sys/param.h>

#define PEM_LINE_BYTES 48

void pem_put(struct buf *out, const uint8_t *der, size_t len)
{
    buf_add_text(out, PEM_BEGIN "\n");
    for (size_t at = 0; at < len; at += PEM_LINE_BYTES) {
        char line[sodium_base64_ENCODED_LEN(PEM_LINE_BYTES, sodium_base64_VARIANT_ORIGINAL)];
        sodium_bin2base64(line, sizeof line, der + at, MIN(len - at, PEM_LINE_BYTES),
                          sodium_base64_VARIANT_ORIGINAL);
        buf_printf(out, "%s\n", line);
    }
    buf_add_text(out, PEM_END "\n");
}
