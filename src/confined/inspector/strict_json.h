/* Parses JSON into Jansson's values. Jansson's own parser does not do here: it takes 15 ms for a
 * megabyte, has no bound on its memory, hides how a key was spelled, and refuses lone surrogates
 * and large integers, which honest clients send. */
#pragma once

#include "lib/base/json.h"

#define STRICT_JSON_DEPTH_MAX 256
/* A value takes up to 300 bytes, beside its text. */
#define STRICT_JSON_VALUES_MAX 500000

/* TEXT must be one value in UTF-8, with no byte-order mark. No key may be repeated, hold a NUL, or
 * have an ASCII letter, digit, '_' or '-' as an escape. A string value may hold NUL, and a lone
 * surrogate becomes U+FFFD. An integer stays one if it fits in 64 bits. The sentence in ERR quotes
 * nothing. */
int strict_json_parse(const char *text, size_t len, json_t **value, struct error *err);
