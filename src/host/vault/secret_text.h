/* The rules for a secret's value. */
#pragma once

#include "host/vault/vault.h"

/* Room for the longest value, and for what secret_text_clean strips from it. */
#define SECRET_INPUT_MAX (SECRET_MAX + 16)

/* Refuses a value that cannot go in an HTTP header. The error message never quotes the value. */
int secret_text_check(const char *text, size_t len, struct error *err);
/* Strips a byte-order mark and the white space around the value, which a header would lose anyway,
 * and checks the rest. */
int secret_text_clean(struct buf *input, struct error *err);
