/* Reads the certificates that the broker and the box are to trust, so that the monitor parses no
 * such file. */
#include "host/handoff/pem.h"
#include "host/launch/launch.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <sodium.h>

#define CERTIFICATE_MAX (16 * KIB)
#define DER_SEQUENCE 0x30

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

int pem_read(const char *file, struct buf *certificates, struct error *err)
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
            buf_put_blob(certificates, der, len);
        else if (result == 0)
            result = fail(err, -EBADMSG, "%s:%u: this certificate is damaged; copy it again", file,
                          line_of(text.data, at));
    }
    return certificates->failed ? fail_memory(err) : result;
}

static bool has_tunnel(const struct network_policy *network)
{
    for (size_t i = 0; i < network->rule_count; i++)
        if (network->rules[i].tunnel)
            return true;
    return false;
}

static int add_ca_file(const char *file, bool is_for_box, struct handoff *handoff,
                       struct error *err)
{
    AUTO_BUF struct buf certificates = { 0 };
    AUTO_BUF struct buf pem = { 0 };
    if (pem_read(file, &certificates, err) < 0)
        return fail_within(err, "network.ca");
    for (struct reader each = reader_of(certificates.data, certificates.len); each.left > 0;) {
        size_t len;
        const void *der = reader_blob(&each, &len);
        pem_put(&pem, der, len);
    }
    if (pem.failed || json_object_set_new(handoff->ca, file, json_string(pem.data)) < 0 ||
        (is_for_box && buf_add(&handoff->own_roots, certificates.data, certificates.len) < 0))
        return fail_memory(err);
    return 0;
}

/* Only a tunnel shows the box a server's real certificate, so only then does the box get more roots
 * than its gate's. The system's take a client 40 ms to load. */
int certificates_read(const struct network_policy *network, struct handoff *handoff,
                      struct error *err)
{
    bool tunnels = has_tunnel(network);
    for (size_t i = 0; i < network->ca.count; i++)
        TRY(add_ca_file(network->ca.items[i], tunnels, handoff, err));
    const char *system_roots = tunnels ? file_of_system_roots() : NULL;
    if (system_roots)
        pem_read(system_roots, &handoff->system_roots, NULL);
    return handoff->system_roots.failed ? fail_memory(err) : 0;
}
