/* TLS as a stream over another stream. Only the gate and the broker link this. */
#pragma once

#include "lib/wire/stream.h"

#include <openssl/ssl.h>

/* Call this before the process confines itself, because it reads files. */
int tls_prepare(struct error *err);
/* Settings that both sides share: TLS 1.2 or later, and no renegotiation. */
SSL_CTX *tls_context_new(const SSL_METHOD *method);

/* Takes UNDER and SSL, even when it fails or one is NULL. SSL has been set to accept or connect. A
 * failed handshake shows as a cut. */
struct stream *tls_stream_new(struct stream *under, SSL *ssl);
SSL *tls_stream_ssl(const struct stream *stream);
bool tls_stream_is_ready(const struct stream *stream);
/* Why TLS failed, or NULL if it has not. */
const char *tls_stream_failure(const struct stream *stream);
/* Encrypts BYTES at once, so that no plain copy is made. -EINVAL unless STREAM is TLS that is ready
 * and has nothing queued. */
int tls_stream_send(struct stream *stream, const void *bytes, size_t len);
