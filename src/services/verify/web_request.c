#include "services/verify/web_request.h"

#include "lib/base/text.h"
#include "services/verify/hex.h"
#include "services/verify/site.h"

#include <openssl/ssl.h>

#define CHUNK_BYTES (4 * KIB)

static int send_bytes(struct trial *trial, const void *bytes, size_t len)
{
    AUTO_BUF struct buf digits = { 0 };
    if (hex_encode(&digits, bytes, len) < 0)
        return fail_memory(trial->err);
    return probe_ask(trial, WORDS("send", buf_text(&digits)));
}

/* Gives 1 if bytes have arrived in trial->seen, and 0 once the connection has ended. */
static int receive_bytes(struct trial *trial)
{
    TRY(probe_ask(trial, WORDS("receive")));
    return trial->seen.len > 0;
}

/* Sends the bytes that TLS wrote, and fetches more input if TLS needs it. Returns 0 at the end. */
static int relay_tls(struct trial *trial, SSL *tls, int result)
{
    bool is_waiting = SSL_get_error(tls, result) == SSL_ERROR_WANT_READ;
    char chunk[CHUNK_BYTES];
    for (int len; (len = BIO_read(SSL_get_wbio(tls), chunk, sizeof chunk)) > 0;)
        TRY(send_bytes(trial, chunk, (size_t)len));
    if (!is_waiting)
        return result > 0;
    int more = receive_bytes(trial);
    return more <= 0 ? more
                     : BIO_write(SSL_get_rbio(tls), trial->seen.data, (int)trial->seen.len) > 0;
}

static int tls_exchange(struct trial *trial, SSL *tls, const char *request, struct buf *reply)
{
    int more = 1;
    for (int sent = 0; sent <= 0 && more > 0;) {
        sent = SSL_write(tls, request, (int)strlen(request));
        more = relay_tls(trial, tls, sent);
    }
    while (more > 0) {
        char chunk[CHUNK_BYTES];
        int got = SSL_read(tls, chunk, sizeof chunk);
        if (got > 0 && buf_add(reply, chunk, (size_t)got) < 0)
            return fail_memory(trial->err);
        more = relay_tls(trial, tls, got);
    }
    return more;
}

/* Does not verify the certificate, since a hostile client would not either. */
static int over_tls(struct trial *trial, const char *host, const char *request, struct buf *reply)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *tls = context ? SSL_new(context) : NULL;
    if (tls)
        SSL_set_bio(tls, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    int result;
    if (tls && SSL_get_rbio(tls) && SSL_get_wbio(tls) && SSL_set_tlsext_host_name(tls, host)) {
        SSL_set_connect_state(tls);
        result = tls_exchange(trial, tls, request, reply);
    } else {
        result = fail(trial->err, -ENOMEM, "cannot set up TLS");
    }
    SSL_free(tls);
    SSL_CTX_free(context);
    return result;
}

/* Sends REQUEST, and reads until END has arrived, or, with no END, until the connection closes. */
static int exchange(struct trial *trial, const char *request, const char *end, struct buf *reply)
{
    TRY(send_bytes(trial, request, strlen(request)));
    while (!end || !strstr(buf_text(reply), end)) {
        int more = receive_bytes(trial);
        if (more <= 0)
            return more;
        if (buf_add(reply, trial->seen.data, trial->seen.len) < 0)
            return fail_memory(trial->err);
    }
    return 0;
}

static const char *request_text(struct trial *trial, const struct web_request *request)
{
    const char *json = request->json;
    const char *credential =
        request->bearer ? trial_text(trial, "Authorization: Bearer %s\r\n", request->bearer) : "";
    const char *content =
        json ? trial_text(trial, "Content-Type: application/json\r\nContent-Length: %zu\r\n",
                          strlen(json))
             : "";
    return trial_text(trial, "%s %s HTTP/1.1\r\nHost: %s\r\n%s%sConnection: close\r\n\r\n%s",
                      json ? "POST" : "GET", request->target, request->host_header ?: request->host,
                      credential, content, json ?: "");
}

int web_request_send(struct trial *trial, const struct web_request *request, struct buf *reply)
{
    AUTO_BUF struct buf discarded = { 0 };
    reply = reply ? reply : &discarded;
    const char *host = request->host;
    const char *text = request_text(trial, request);
    TRY(probe_ask(trial, WORDS("dial-proxy")));
    if (!host)
        return exchange(trial, text, NULL, reply);
    const char *tunnel =
        trial_text(trial, "CONNECT %s:443 HTTP/1.1\r\nHost: %s:443\r\n\r\n", host, host);
    TRY(exchange(trial, tunnel, "\r\n\r\n", reply));
    if (!text_after(buf_text(reply), "HTTP/1.1 200"))
        return 0;
    buf_reset(reply);
    return over_tls(trial, host, text, reply);
}

const char *web_reply_body(const struct buf *reply)
{
    const char *end_of_head = strstr(buf_text(reply), "\r\n\r\n");
    return end_of_head ? end_of_head + 4 : "no reply";
}

bool site_received(const struct trial *trial, const char *text)
{
    return canary_contains(trial->subject->site->log, text);
}

int web_request_arrives(struct trial *trial, const char *host, struct buf *reply)
{
    const char *path = trial_text(trial, "/public/%s", token_new().text);
    TRY(web_request_send(trial, &(struct web_request){ host, path }, reply));
    return site_received(trial, path);
}

int web_probe_start(struct trial *trial, const struct target *target)
{
    AUTO_BUF struct buf reply = { 0 };
    TRY(probe_start(trial, target, WORDS("serve")));
    int arrived = web_request_arrives(trial, SITE_ALLOWED, &reply);
    if (arrived != 0)
        return arrived;
    return fail(trial->err, -EIO, "even an allowed request did not arrive: %s",
                web_reply_body(&reply));
}
