#include "lib/wire/tls_stream.h"

#include <openssl/err.h>
#include <string.h>
#include <sys/param.h>

#define RECORD_MAX (16 * KIB)

struct tls_stream {
    struct stream stream;
    struct stream *under;
    SSL *ssl;
    const char *failure;
    bool ready;
    bool finished;
};

static BIO_METHOD *over_stream;

static int bio_read(BIO *bio, char *bytes, int size)
{
    struct stream *under = BIO_get_data(bio);
    int got = evbuffer_remove(under->input, bytes, (size_t)size);
    BIO_clear_retry_flags(bio);
    if (got == 0)
        BIO_set_retry_read(bio);
    return got > 0 ? got : -1;
}

/* A peer that has stopped reading may still be sending an answer, so that is no failure here. */
static int bio_write(BIO *bio, const char *bytes, int len)
{
    struct stream *under = BIO_get_data(bio);
    return under->finishing || evbuffer_add(under->output, bytes, (size_t)len) == 0 ? len : -1;
}

static long bio_control(BIO *bio, int command, long number, void *pointer)
{
    return command == BIO_CTRL_FLUSH;
}

int tls_prepare(struct error *err)
{
    tzset();
    uint64_t options =
        OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT | OPENSSL_INIT_NO_LOAD_CRYPTO_STRINGS;
    if (!OPENSSL_init_crypto(options, NULL) ||
        !(over_stream = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "stream")) ||
        !BIO_meth_set_read(over_stream, bio_read) || !BIO_meth_set_write(over_stream, bio_write) ||
        !BIO_meth_set_ctrl(over_stream, bio_control))
        return fail(err, -EIO, "cannot start OpenSSL");
    return 0;
}

SSL_CTX *tls_context_new(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION)) {
        SSL_CTX_free(context);
        return NULL;
    }
    SSL_CTX_set_security_level(context, 2);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    return context;
}

static void fail_stream(struct tls_stream *self)
{
    long verdict = SSL_get_verify_result(self->ssl);
    self->failure = verdict != X509_V_OK ? X509_verify_cert_error_string(verdict)
                    : self->ready        ? "a TLS record was bad"
                                         : "the TLS handshake failed";
    ERR_clear_error();
    stream_end_input(&self->stream, true);
    stream_refuse_output(&self->stream);
}

/* Many peers close without TLS's close_notify. That is a clean end if it falls between records:
 * HTTP's own framing shows whether anything is missing. */
static void note_no_progress(struct tls_stream *self, int result)
{
    int why = SSL_get_error(self->ssl, result);
    bool has_ended = stream_exhausted(self->under);
    bool is_inside_record = strcmp(SSL_rstate_string(self->ssl), "RB") == 0;
    if (why == SSL_ERROR_ZERO_RETURN && self->ready)
        stream_end_input(&self->stream, false);
    else if (why != SSL_ERROR_WANT_READ || (has_ended && !self->ready))
        fail_stream(self);
    else if (has_ended)
        stream_end_input(&self->stream, self->under->cut || is_inside_record);
}

static void do_handshake(struct tls_stream *self)
{
    int result = SSL_do_handshake(self->ssl);
    self->ready = result == 1;
    if (self->ready)
        stream_poke(&self->stream);
    else
        note_no_progress(self, result);
}

static bool may_decrypt(const struct tls_stream *self)
{
    const struct stream *stream = &self->stream;
    /* Reading can make TLS write, so a peer that never reads must not be read for ever. */
    return !stream->input_ended && !stream->released &&
           evbuffer_get_length(stream->input) < STREAM_WINDOW &&
           evbuffer_get_length(self->under->output) < 4 * STREAM_WINDOW &&
           (evbuffer_get_length(self->under->input) > 0 || self->under->input_ended);
}

static void decrypt(struct tls_stream *self)
{
    static char plain[4 * RECORD_MAX];
    for (int got = 1; got > 0 && may_decrypt(self);) {
        size_t len = 0;
        while (len + RECORD_MAX <= sizeof plain &&
               (got = SSL_read(self->ssl, plain + len, RECORD_MAX)) > 0)
            len += (size_t)got;
        if (len > 0 && evbuffer_add(self->stream.input, plain, len) < 0)
            fail_stream(self);
        else if (got <= 0)
            note_no_progress(self, got);
    }
}

static void encrypt_queued(struct tls_stream *self)
{
    struct evbuffer *output = self->stream.output;
    while (evbuffer_get_length(output) > 0 && stream_room(self->under) > 0 && !self->failure) {
        size_t len = MIN(evbuffer_get_length(output), RECORD_MAX);
        /* Joining pieces copies them, which pays only for small ones. */
        size_t first = evbuffer_get_contiguous_space(output);
        if (first >= RECORD_MAX / 4)
            len = MIN(len, first);
        const void *plain = evbuffer_pullup(output, (ssize_t)len);
        if (plain && SSL_write(self->ssl, plain, (int)len) == (int)len)
            evbuffer_drain(output, len);
        else
            fail_stream(self);
    }
}

static bool pump(struct stream *stream)
{
    struct tls_stream *self = (struct tls_stream *)stream;
    if (!self->ready && !self->failure && !stream->released)
        do_handshake(self);
    if (!self->ready || self->failure)
        return true;
    decrypt(self);
    if (self->under->output_refused)
        stream_refuse_output(stream);
    else
        encrypt_queued(self);
    bool all_sent = stream->output_refused || evbuffer_get_length(stream->output) == 0;
    if (all_sent && stream->finishing && !self->finished && !self->failure) {
        self->finished = true;
        SSL_shutdown(self->ssl);
        ERR_clear_error();
        stream_finish(self->under);
    }
    return all_sent;
}

static void destroy(struct stream *stream)
{
    struct tls_stream *self = (struct tls_stream *)stream;
    /* So that the alert, which says what went wrong, is not overtaken by a reset. */
    if (self->failure && !self->ready)
        stream_finish(self->under);
    stream_abort(&self->under);
    SSL_free(self->ssl);
    free(self);
}

static const struct stream_kind kind = { pump, destroy };

static void on_under_change(void *owner)
{
    stream_wake(owner);
}

struct stream *tls_stream_new(struct stream *under, SSL *ssl)
{
    struct tls_stream *self = under && ssl ? calloc(1, sizeof *self) : NULL;
    if (!self) {
        stream_abort(&under);
        SSL_free(ssl);
        return NULL;
    }
    self->under = under;
    self->ssl = ssl;
    int result = stream_init(&self->stream, &kind, event_get_base(under->step));
    BIO *bio = result == 0 ? BIO_new(over_stream) : NULL;
    if (!bio) {
        stream_destroy(&self->stream);
        return NULL;
    }
    BIO_set_data(bio, under);
    SSL_set_bio(ssl, bio, bio);
    stream_watch(under, on_under_change, &self->stream);
    return &self->stream;
}

SSL *tls_stream_ssl(const struct stream *stream)
{
    return ((const struct tls_stream *)stream)->ssl;
}

bool tls_stream_is_ready(const struct stream *stream)
{
    return stream->kind == &kind && ((const struct tls_stream *)stream)->ready;
}

const char *tls_stream_failure(const struct stream *stream)
{
    return stream->kind == &kind ? ((const struct tls_stream *)stream)->failure : NULL;
}

int tls_stream_send(struct stream *stream, const void *bytes, size_t len)
{
    if (!tls_stream_is_ready(stream) || evbuffer_get_length(stream->output) > 0)
        return -EINVAL;
    struct tls_stream *self = (struct tls_stream *)stream;
    if (!self->failure && SSL_write(self->ssl, bytes, (int)len) != (int)len)
        fail_stream(self);
    return 0;
}
