/* Bytes as hexadecimal digits, which pass unchanged through any terminal or log. */
#pragma once

#include "lib/base/buf.h"

int hex_encode(struct buf *out, const void *bytes, size_t len);
/* Appends the bytes of as many pairs of digits as TEXT starts with. */
int hex_decode(struct buf *out, const char *text);
