/* The files in network.ca. The broker gets only their certificates, since such a file may hold a
 * private key as well, and a damaged one is found here, before the box starts. */
#include "base/text.h"
#include "monitor/egress_internal.h"

#include <sodium.h>

#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"
#define PEM_LINE_BYTES 48
#define DER_LONG_SEQUENCE 0x3082

/* All that matters in the file is ASCII, so this reads UTF-16 too. */
static void drop_nuls(struct buf *text)
{
    size_t kept = 0;
    for (size_t i = 0; i < text->len; i++)
        if (text->data[i])
            text->data[kept++] = text->data[i];
    if (text->data)
        text->data[kept] = '\0';
}

static int add_certificate(const char *encoded, size_t encoded_len, struct buf *pem)
{
    AUTO_FREE uint8_t *der = malloc(encoded_len + 1);
    size_t len;
    if (!der || sodium_base642bin(der, encoded_len, encoded, encoded_len, " \t\r\n", &len, NULL,
                                  sodium_base64_VARIANT_ORIGINAL) < 0)
        return -EINVAL;
    struct reader reader = reader_of(der, len);
    if (reader_u16(&reader) != DER_LONG_SEQUENCE || reader_u16(&reader) != len - 4)
        return -EINVAL;
    buf_add_text(pem, PEM_BEGIN "\n");
    for (size_t at = 0; at < len; at += PEM_LINE_BYTES) {
        char line[2 * PEM_LINE_BYTES];
        size_t part = len - at < PEM_LINE_BYTES ? len - at : PEM_LINE_BYTES;
        sodium_bin2base64(line, sizeof line, der + at, part, sodium_base64_VARIANT_ORIGINAL);
        buf_printf(pem, "%s\n", line);
    }
    return buf_add_text(pem, PEM_END "\n");
}

static unsigned line_of(const char *text, const char *place)
{
    unsigned line = 1;
    for (; text < place; text++)
        line += *text == '\n';
    return line;
}

int roots_read(const char *file, json_t *roots, struct error *err)
{
    AUTO_BUF struct buf text = { 0 };
    AUTO_BUF struct buf pem = { 0 };
    int result = file_read(AT_FDCWD, file, &text);
    if (result < 0)
        return fail(err, result, "cannot read %s (network.ca): %m", file);
    drop_nuls(&text);
    for (const char *at = buf_text(&text), *end; (at = strstr(at, PEM_BEGIN)); at = end) {
        at += strlen(PEM_BEGIN);
        if (!(end = strstr(at, PEM_END)) || add_certificate(at, (size_t)(end - at), &pem) < 0)
            return fail(
                err, -EINVAL,
                "%s:%u: this certificate (network.ca) is damaged or cut short; copy it again", file,
                line_of(text.data, at));
    }
    if (pem.len == 0)
        return fail(err, -EINVAL,
                    "%s (network.ca) holds no PEM certificate; if it is DER, `openssl x509 "
                    "-inform der -in FILE` converts it",
                    file);
    return json_object_set_new(roots, file, json_string(pem.data)) < 0 ? fail_memory(err) : 0;
}
