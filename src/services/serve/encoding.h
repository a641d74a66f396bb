/* Times and bytes as the APIs write them in JSON. */
#pragma once

#include "lib/base/json_fields.h"

/* Formats seconds since 1970 as RFC 3339. A time outside the years 1970 to 9999 is clamped. */
json_t *json_timestamp(json_int_t seconds);
/* json_base64 gives NULL when memory runs out. */
json_t *json_base64(const void *bytes, size_t len);
int base64_decode(const char *text, struct buf *out, struct error *err);
