/* Times and bytes as the APIs write them in JSON. */
#pragma once

#include "lib/base/json_fields.h"

/* Seconds since 1970, as RFC 3339 writes them. Those that it cannot are moved into its range. */
json_t *json_timestamp(json_int_t seconds);
/* Bytes in JSON. The first gives NULL when memory runs out. */
json_t *json_base64(const void *bytes, size_t len);
int base64_decode(const char *text, struct buf *out, struct error *err);
