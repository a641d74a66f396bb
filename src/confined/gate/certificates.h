/* The CA that only this box trusts. Its key exists only in the gate's memory. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

#include <openssl/ssl.h>

/* Makes the CA, and appends its certificate to DER. */
int certificates_start(struct buf *der, struct error *err);
/* The server's side of a TLS connection to HOST. The string must last until the handshake ends. The
 * certificate is for any name that the client asks for, so a refusal can go inside TLS. */
SSL *certificates_accept(const char *host);
