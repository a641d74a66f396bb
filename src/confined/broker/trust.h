/* The roots by which servers' certificates are checked. */
#pragma once

#include "lib/base/error.h"
#include "lib/policy/host.h"

#include <openssl/ssl.h>

/* Reads the system's bundle, which cannot be opened once the broker has confined itself. */
void trust_read_system(void);
/* Adds the certificates in PEM, which came from FILE. */
int trust_add(const char *file, const char *pem, struct error *err);
/* The client's side of a TLS connection. The handshake fails unless the server is HOST. */
SSL *trust_connect(const struct authority *host);
