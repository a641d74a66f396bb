#include "lib/wire/certificate.h"

#include <stdbool.h>
#include <string.h>
#include <sys/random.h>

#define DAY (24L * 60 * 60)
#define LIFETIME (390 * DAY)
#define COMMON_NAME_MAX 64

static bool add_name_part(X509 *certificate, int id, const char *text)
{
    return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), id, MBSTRING_ASC,
                                      (const unsigned char *)text, -1, -1, 0);
}

static bool add_extensions(X509 *certificate, X509 *issuer,
                           const struct certificate_extension *extensions)
{
    X509V3_CTX parties = { 0 };
    X509V3_set_ctx(&parties, issuer, certificate, NULL, NULL, 0);
    bool added = true;
    for (const struct certificate_extension *row = extensions; added && row->id; row++) {
        X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &parties, row->id, row->value);
        added = extension && X509_add_ext(certificate, extension, -1);
        X509_EXTENSION_free(extension);
    }
    return added;
}

/* X509_set_pubkey first sets up all of OpenSSL's encoders, which is a sixth of the gate's start.
 * This sets only the key's bytes, which is enough for a certificate that is only written out. */
static bool set_encoded_key(X509 *certificate, EVP_PKEY *key)
{
    unsigned char *point = NULL;
    size_t len = EVP_PKEY_get1_encoded_public_key(key, &point);
    if (len > 0 && X509_PUBKEY_set0_param(X509_get_X509_PUBKEY(certificate),
                                          OBJ_nid2obj(NID_X9_62_id_ecPublicKey), V_ASN1_OBJECT,
                                          OBJ_nid2obj(NID_X9_62_prime256v1), point, (int)len))
        return true;
    OPENSSL_free(point);
    return false;
}

X509 *certificate_issue(EVP_PKEY *key, const char *name,
                        const struct certificate_extension *extensions, X509 *issuer,
                        EVP_PKEY *issuer_key)
{
    X509 *made = X509_new();
    uint64_t serial;
    if (made && getrandom(&serial, sizeof serial, 0) == sizeof serial &&
        X509_set_version(made, X509_VERSION_3) &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial >> 1 | 1) &&
        X509_gmtime_adj(X509_getm_notBefore(made), -DAY) &&
        X509_gmtime_adj(X509_getm_notAfter(made), LIFETIME) &&
        add_name_part(made, NID_organizationName, "Cordon") &&
        (strlen(name) > COMMON_NAME_MAX || add_name_part(made, NID_commonName, name)) &&
        X509_set_issuer_name(made, X509_get_subject_name(issuer ?: made)) &&
        (issuer ? X509_set_pubkey(made, key) : set_encoded_key(made, key)) &&
        add_extensions(made, issuer ?: made, extensions) &&
        X509_sign(made, issuer ? issuer_key : key, EVP_sha256()) > 0)
        return made;
    X509_free(made);
    return NULL;
}
