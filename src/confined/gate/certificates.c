#include "confined/gate/certificates.h"

#include "lib/base/text.h"
#include "lib/policy/host.h"
#include "lib/wire/tls_stream.h"

#include <openssl/x509v3.h>
#include <stdio.h>
#include <sys/random.h>

#define DAY (24L * 60 * 60)
#define LIFETIME (390 * DAY)
#define COMMON_NAME_MAX 64
#define LEAVES_KEPT 64

struct extension {
    int id;
    const char *value;
};

static struct {
    EVP_PKEY *key;
    X509 *certificate;
} ca;

static SSL_CTX *context;
static EVP_PKEY *leaf_key;
static struct leaf {
    char host[HOST_MAX + 1];
    X509 *certificate;
} leaves[LEAVES_KEPT];
static size_t leaves_made;

static bool add_name_part(X509 *certificate, int id, const char *text)
{
    return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), id, MBSTRING_ASC,
                                      (const unsigned char *)text, -1, -1, 0);
}

static bool add_extensions(X509 *certificate, X509 *issuer, const struct extension *extensions)
{
    X509V3_CTX parties = { 0 };
    X509V3_set_ctx(&parties, issuer, certificate, NULL, NULL, 0);
    bool added = true;
    for (const struct extension *row = extensions; added && row->id; row++) {
        X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &parties, row->id, row->value);
        added = extension && X509_add_ext(certificate, extension, -1);
        X509_EXTENSION_free(extension);
    }
    return added;
}

/* X509_set_pubkey first sets up all of OpenSSL's encoders, which is a sixth of the gate's start.
 * Only a leaf needs what it does beyond this. */
static bool set_ca_key(X509 *certificate, EVP_PKEY *key)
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

/* Signed by the CA, or by itself if it is to be the CA. */
static X509 *issue(EVP_PKEY *key, const char *name, const struct extension *extensions)
{
    X509 *made = X509_new();
    X509 *issuer = ca.certificate ? ca.certificate : made;
    uint64_t serial;
    if (made && getrandom(&serial, sizeof serial, 0) == sizeof serial &&
        X509_set_version(made, X509_VERSION_3) &&
        ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial >> 1 | 1) &&
        X509_gmtime_adj(X509_getm_notBefore(made), -DAY) &&
        X509_gmtime_adj(X509_getm_notAfter(made), LIFETIME) &&
        add_name_part(made, NID_organizationName, "Cordon") &&
        (strlen(name) > COMMON_NAME_MAX || add_name_part(made, NID_commonName, name)) &&
        X509_set_issuer_name(made, X509_get_subject_name(issuer)) &&
        (made == issuer ? set_ca_key(made, key) : X509_set_pubkey(made, key)) &&
        add_extensions(made, issuer, extensions) && X509_sign(made, ca.key, EVP_sha256()) > 0)
        return made;
    X509_free(made);
    return NULL;
}

int certificates_start(struct buf *der, struct error *err)
{
    static const struct extension extensions[] = {
        { NID_basic_constraints, "critical,CA:TRUE,pathlen:0" },
        { NID_key_usage, "critical,keyCertSign,cRLSign" },
        { NID_subject_key_identifier, "hash" },
        { 0 },
    };
    ca.key = EVP_EC_gen("P-256");
    ca.certificate = ca.key ? issue(ca.key, "Cordon box CA", extensions) : NULL;
    unsigned char *bytes = NULL;
    int len = ca.certificate ? i2d_X509(ca.certificate, &bytes) : -1;
    int result = len > 0 ? buf_add(der, bytes, (size_t)len) : -EIO;
    OPENSSL_free(bytes);
    return result < 0 ? fail(err, result, "cannot make the box's CA") : 0;
}

static X509 *leaf_for(const char *host)
{
    for (size_t i = 0; i < LEAVES_KEPT; i++)
        if (leaves[i].certificate && text_equal(leaves[i].host, host))
            return leaves[i].certificate;
    bool is_address = strchr(host, ':') || !host[strspn(host, "0123456789.")];
    char alternative[HOST_MAX + 8];
    snprintf(alternative, sizeof alternative, "%s:%s", is_address ? "IP" : "DNS", host);
    const struct extension extensions[] = {
        { NID_basic_constraints, "critical,CA:FALSE" },
        { NID_key_usage, "critical,digitalSignature" },
        { NID_ext_key_usage, "serverAuth" },
        { NID_subject_alt_name, alternative },
        { NID_subject_key_identifier, "hash" },
        { NID_authority_key_identifier, "keyid:always" },
        { 0 },
    };
    struct leaf *leaf = &leaves[leaves_made++ % LEAVES_KEPT];
    X509_free(leaf->certificate);
    text_copy(leaf->host, sizeof leaf->host, host);
    return leaf->certificate = issue(leaf_key, host, extensions);
}

static int choose_certificate(SSL *ssl, void *unused)
{
    const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    struct authority named;
    bool is_usable = name && authority_parse(name, strlen(name), &named, NULL) == 0;
    X509 *leaf = leaf_for(is_usable ? named.host : SSL_get_app_data(ssl));
    return leaf && SSL_use_cert_and_key(ssl, leaf, leaf_key, NULL, 1) == 1;
}

/* HTTP/2 is chosen only for a client that offers nothing better, in order to tell it so. */
static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_len,
                           const unsigned char *offered, unsigned offered_len, void *unused)
{
    static const unsigned char known[] = "\x08http/1.1\x08http/1.0\x02h2";
    int found = SSL_select_next_proto((unsigned char **)chosen, chosen_len, known, sizeof known - 1,
                                      offered, offered_len);
    return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

/* Not done at the start, which a box that never speaks TLS would then wait for. */
static bool prepare_context(void)
{
    if (!leaf_key)
        leaf_key = EVP_EC_gen("P-256");
    if (!leaf_key || !(context = tls_context_new(TLS_server_method())))
        return false;
    SSL_CTX_set_cert_cb(context, choose_certificate, NULL);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
    SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:"
                                      "TLS_CHACHA20_POLY1305_SHA256");
    return true;
}

SSL *certificates_accept(const char *host)
{
    SSL *ssl = context || prepare_context() ? SSL_new(context) : NULL;
    if (!ssl || !SSL_set_app_data(ssl, (char *)host)) {
        SSL_free(ssl);
        return NULL;
    }
    SSL_set_accept_state(ssl);
    return ssl;
}
