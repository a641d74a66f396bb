/* The master key, and the keys that are derived from it. */
#pragma once

#include "host/state/state.h"

#define KEY_BYTES 32

/* A key for one PURPOSE ("audit", "receipt") and SUBJECT (a box's id, or ""). The master key is
 * made on first use. A derived key stays the same across `cordon secret rotate-key`, so that old
 * logs and receipts still verify. */
int master_key_derive(const struct state *state, const char *purpose, const char *subject,
                      uint8_t key[KEY_BYTES], struct error *err);
