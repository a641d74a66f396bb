#include "host/monitor/pem.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#include <sodium.h>
#include <string.h>
#include <sys/param.h>

#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"
#define PEM_LINE_BYTES 48
#define CERTIFICATE_MAX (16 * KIB)
#define DER_SEQUENCE 0x30

void pem_put(void *owner, const uint8_t *der, size_t len)
{
    buf_add_text(owner, PEM_BEGIN "\n");
    for (size_t at = 0; at < len; at += PEM_LINE_BYTES) {
        char line[sodium_base64_ENCODED_LEN(PEM_LINE_BYTES, sodium_base64_VARIANT_ORIGINAL)];
        sodium_bin2base64(line, sizeof line, der + at, MIN(len - at, PEM_LINE_BYTES),
                          sodium_base64_VARIANT_ORIGINAL);
        buf_printf(owner, "%s\n", line);
    }
    buf_add_text(owner, PEM_END "\n");
}

/* Gives the length of what TEXT starts with, or 0 if that is not the length that it claims. */
static size_t decode(const char *text, uint8_t der[CERTIFICATE_MAX])
{
    const char *end = strstr(text, PEM_END);
    size_t len;
    if (!end || sodium_base642bin(der, CERTIFICATE_MAX, text, (size_t)(end - text), " \t\r\n", &len,
                                  NULL, sodium_base64_VARIANT_ORIGINAL) < 0)
        return 0;
    struct reader reader = reader_of(der, len);
    uint8_t tag = reader_u8(&reader), width = reader_u8(&reader) & 0x7f;
    size_t claimed = width == 1 ? reader_u8(&reader) : reader_u16(&reader);
    return tag == DER_SEQUENCE && !reader.failed && claimed == reader.left ? len : 0;
}

static unsigned line_of(const char *text, const char *place)
{
    unsigned line = 1;
    for (; text < place; text++)
        line += *text == '\n';
    return line;
}

int pem_read(const char *file, certificate_handler *on_certificate, void *owner, struct error *err)
{
    AUTO_BUF struct buf text = { 0 };
    int result = file_read(AT_FDCWD, file, &text);
    if (result < 0)
        return fail(err, result, "cannot read %s: %m", file);
    /* Whatever cannot be decoded is no certificate, which the next check says. */
    text_decode(&text);
    const char *at = strstr(buf_text(&text), PEM_BEGIN);
    if (!at)
        return fail(err, -EINVAL,
                    "%s holds no PEM certificate; if it is DER, `openssl x509 -inform der -in "
                    "FILE` converts it",
                    file);
    for (; at; at = strstr(at + 1, PEM_BEGIN)) {
        uint8_t der[CERTIFICATE_MAX];
        size_t len = decode(at + strlen(PEM_BEGIN), der);
        if (len > 0)
            on_certificate(owner, der, len);
        else if (result == 0)
            result = fail(err, -EBADMSG, "%s:%u: this certificate is damaged; copy it again", file,
                          line_of(text.data, at));
    }
    return result;
}
