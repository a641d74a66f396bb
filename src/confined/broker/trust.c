#include "confined/broker/trust.h"

#include "lib/base/file.h"
#include "lib/wire/tls_stream.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

static SSL_CTX *context;
/* Parsing the system's CAs takes far longer than a handshake, so it waits until they are needed. */
static struct buf system_bundle;

void trust_read_system(void)
{
    const char *path = file_of_system_roots();
    if (file_read(AT_FDCWD, path ? path : X509_get_default_cert_file(), &system_bundle) < 0)
        buf_reset(&system_bundle);
}

/* Gives the number of certificates added. */
static int add_certificates(const char *pem)
{
    BIO *text = BIO_new_mem_buf(pem, -1);
    int count = 0;
    for (X509 *root; text && (root = PEM_read_bio_X509_AUX(text, NULL, NULL, NULL));) {
        count += X509_STORE_add_cert(SSL_CTX_get_cert_store(context), root);
        X509_free(root);
    }
    BIO_free(text);
    ERR_clear_error();
    return count;
}

static int verify(X509_STORE_CTX *chain, void *unused)
{
    if (system_bundle.len == 0)
        return X509_verify_cert(chain);
    X509_STORE_CTX *trial = X509_STORE_CTX_new();
    bool is_rooted =
        trial &&
        X509_STORE_CTX_init(trial, SSL_CTX_get_cert_store(context), X509_STORE_CTX_get0_cert(chain),
                            X509_STORE_CTX_get0_untrusted(chain)) &&
        X509_verify_cert(trial) == 1;
    X509_STORE_CTX_free(trial);
    if (!is_rooted) {
        add_certificates(system_bundle.data);
        buf_free(&system_bundle);
    }
    return X509_verify_cert(chain);
}

static bool prepare_context(void)
{
    static const unsigned char protocols[] = "\x08http/1.1";
    if (context)
        return true;
    if (!(context = tls_context_new(TLS_client_method())))
        return false;
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_cert_verify_callback(context, verify, NULL);
    /* `network.ca` may name an intermediate, or the server's own certificate, as with curl. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    X509_VERIFY_PARAM_set_hostflags(SSL_CTX_get0_param(context),
                                    X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return SSL_CTX_set_alpn_protos(context, protocols, sizeof protocols - 1) == 0;
}

int trust_add(const char *file, const char *pem, struct error *err)
{
    if (!prepare_context())
        return fail_memory(err);
    if (add_certificates(pem) == 0)
        return fail(err, -EINVAL, "%s (network.ca) holds no certificate that can be read", file);
    return 0;
}

SSL *trust_connect(const struct authority *host)
{
    SSL *ssl = prepare_context() ? SSL_new(context) : NULL;
    if (!ssl)
        return NULL;
    X509_VERIFY_PARAM *expected = SSL_get0_param(ssl);
    bool is_named = host->is_address ? X509_VERIFY_PARAM_set1_ip_asc(expected, host->host)
                                     : X509_VERIFY_PARAM_set1_host(expected, host->host, 0) &&
                                           SSL_set_tlsext_host_name(ssl, host->host);
    if (!is_named) {
        SSL_free(ssl);
        return NULL;
    }
    SSL_set_connect_state(ssl);
    return ssl;
}
