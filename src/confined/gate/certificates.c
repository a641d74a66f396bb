#include "confined/gate/certificates.h"

#include "lib/base/text.h"
#include "lib/policy/host.h"
#include "lib/wire/certificate.h"
#include "lib/wire/tls_stream.h"

#include <stdio.h>

#define LEAVES_KEPT 64

static X509 *ca;
static EVP_PKEY *ca_key, *leaf_key;
static SSL_CTX *context;
static struct leaf {
    char host[HOST_MAX + 1];
    X509 *certificate;
} leaves[LEAVES_KEPT];
static size_t leaves_made;

int certificates_start(struct buf *der, struct error *err)
{
    static const struct certificate_extension extensions[] = {
        { NID_basic_constraints, "critical,CA:TRUE,pathlen:0" },
        { NID_key_usage, "critical,keyCertSign,cRLSign" },
        { NID_subject_key_identifier, "hash" },
        { 0 },
    };
    ca_key = EVP_EC_gen("P-256");
    ca = ca_key ? certificate_issue(ca_key, "Cordon box CA", extensions, NULL, NULL) : NULL;
    unsigned char *bytes = NULL;
    int len = ca ? i2d_X509(ca, &bytes) : -1;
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
    const struct certificate_extension extensions[] = {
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
    return leaf->certificate = certificate_issue(leaf_key, host, extensions, ca, ca_key);
}

static int choose_certificate(SSL *ssl, void *unused)
{
    const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    struct authority named;
    bool is_usable = name && authority_parse(name, strlen(name), &named, NULL) == 0;
    X509 *leaf = leaf_for(is_usable ? named.host : SSL_get_app_data(ssl));
    return leaf && SSL_use_cert_and_key(ssl, leaf, leaf_key, NULL, 1) == 1;
}

/* HTTP/2 is chosen only if the client speaks nothing else, so that it can be told why it fails. */
static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_len,
                           const unsigned char *client_list, unsigned client_list_len, void *unused)
{
    static const unsigned char known[] = "\x08http/1.1\x08http/1.0\x02h2";
    int found = SSL_select_next_proto((unsigned char **)chosen, chosen_len, known, sizeof known - 1,
                                      client_list, client_list_len);
    return found == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

/* Done on first use, so that a box which never speaks TLS does not wait for it. */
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
