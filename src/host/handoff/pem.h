/* Writing a certificate as PEM. */
#pragma once

#include "lib/base/buf.h"

void pem_put(struct buf *out, const uint8_t *der, size_t len);

#define PEM_BEGIN "-----BEGIN CERTIFICATE-----"
#define PEM_END "-----END CERTIFICATE-----"
