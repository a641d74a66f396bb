/* Makes X.509 certificates. Only a program that calls this links OpenSSL for it. */
#pragma once

#include <openssl/x509v3.h>

/* VALUE is written as in x509v3_config(5). A table ends with { 0 }. */
struct certificate_extension {
    int id;
    const char *value;
};

/* Certifies KEY, which is on the curve P-256; NULL on failure. With no ISSUER, KEY signs its own
 * certificate, which must be written out and read back before TLS can present it. */
X509 *certificate_issue(EVP_PKEY *key, const char *name,
                        const struct certificate_extension *extensions, X509 *issuer,
                        EVP_PKEY *issuer_key);
