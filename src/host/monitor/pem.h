/* Files of certificates. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

typedef void certificate_handler(void *owner, const uint8_t *der, size_t len);

/* Hands over each sound certificate in FILE, and nothing else: it may hold a private key as well.
 * Then fails if one was damaged, or if there was none. */
int pem_read(const char *file, certificate_handler *on_certificate, void *owner, struct error *err);
/* Appends one as PEM to the struct buf that is its owner. */
certificate_handler pem_put;
