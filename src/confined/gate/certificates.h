/* The CA that only this box trusts. Its key lives and dies with the gate. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

#include <openssl/ssl.h>

/* Makes the CA, and appends its certificate to DER. */
int certificates_start(struct buf *der, struct error *err);
/* The server's side of a TLS connection to HOST, which must last until the handshake is over. It
 * passes for whatever name the client asks for, so that a refusal can be given inside TLS. */
SSL *certificates_accept(const char *host);
