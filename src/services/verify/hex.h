/* Hex encoding, so that the probe's answers pass unchanged through any terminal or log. The probe
 * cannot use libsodium's: it is a static program or a WASI module, and links no library. */
#pragma once

#include "lib/base/buf.h"

int hex_encode(struct buf *out, const void *bytes, size_t len);
/* Decodes pairs of digits, and stops at the first other character. */
int hex_decode(struct buf *out, const char *text);
