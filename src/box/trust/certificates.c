#include "box/trust/certificates.h"

#include <stdbool.h>
#include <string.h>

#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define DER_VERSION_TAG 0xa0

/* Decodes up to the next dash, and moves *TEXT there. */
static struct bytes decode_base64(char **text)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint8_t *out = (uint8_t *)*text;
    size_t len = 0;
    for (unsigned bits = 0, count = 0; **text && **text != '-'; ++*text) {
        const char *digit = strchr(digits, **text);
        if (!digit)
            continue;
        bits = bits << 6 | (unsigned)(digit - digits);
        if ((count += 6) >= 8)
            out[len++] = (uint8_t)(bits >> (count -= 8));
    }
    return (struct bytes){ out, len };
}

/* Takes the first element off *DER, or with ENTERS only its header. Gives nothing if it is cut. */
static struct bytes der_take(struct bytes *der, bool enters)
{
    if (der->len < 4)
        return (struct bytes){ 0 };
    const uint8_t *start = der->data;
    size_t header = start[1] == 0x82 ? 4 : start[1] == 0x81 ? 3 : 2;
    size_t len = header + (header == 4 ? (size_t)start[2] << 8 : 0) + start[header - 1];
    if (start[1] > 0x82 || len > der->len)
        return *der = (struct bytes){ 0 };
    size_t taken = enters ? header : len;
    *der = (struct bytes){ start + taken, der->len - taken };
    return (struct bytes){ start, len };
}

static bool split(struct bytes der, struct certificate *certificate)
{
    certificate->whole = der_take(&der, true);
    der_take(&der, true); /* the signed part */
    if (der.len > 0 && der.data[0] == DER_VERSION_TAG)
        der_take(&der, false);
    certificate->serial = der_take(&der, false);
    der_take(&der, false); /* the algorithm */
    certificate->issuer = der_take(&der, false);
    der_take(&der, false); /* the dates */
    certificate->subject = der_take(&der, false);
    sha1(certificate->whole, certificate->sha1);
    return certificate->subject.len > 0;
}

size_t certificates_decode(char *pem, struct certificate *certificates, size_t most)
{
    size_t count = 0;
    while (count < most && (pem = strstr(pem, PEM_BEGIN))) {
        pem += strlen(PEM_BEGIN);
        count += split(decode_base64(&pem), &certificates[count]);
    }
    return count;
}
