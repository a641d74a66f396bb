/* Files of certificates. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

typedef void certificate_handler(void *owner, const uint8_t *der, size_t len);

/* Calls ON_CERTIFICATE for each valid certificate in FILE, and passes on nothing else, since the
 * file may hold a private key too. Then fails if one was damaged, or if there was none. */
int pem_read(const char *file, certificate_handler *on_certificate, void *owner, struct error *err);
/* A handler that appends the certificate, as PEM, to the struct buf that is its owner. */
certificate_handler pem_put;
