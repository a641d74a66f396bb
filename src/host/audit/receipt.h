/* Receipts: one signed JSON object that says what a box was given and did.
 * docs/internals/formats.md gives the format. */
#pragma once

#include "host/audit/audit_read.h"

#define RECEIPT_KEY_BYTES 32

struct receipt_key {
    uint8_t bytes[RECEIPT_KEY_BYTES];
    char hex[2 * RECEIPT_KEY_BYTES + 1];
};

/* The public key of this state folder's receipts. */
int receipt_own_key(const struct state *state, struct receipt_key *key, struct error *err);
/* -EINVAL unless TEXT is 64 hexadecimal digits, with or without space around them. */
int receipt_key_parse(const char *text, struct receipt_key *key);

/* Fails unless the log verifies. DIGEST is that of the box's diff, or NULL if it has none. */
int receipt_issue(const struct state *state, const struct audit_owner *owner, const char *digest,
                  json_t **receipt, struct error *err);

/* Needs no state folder, and does no I/O. -EBADMSG unless KEY signed exactly this content. */
int receipt_verify(const char *text, size_t len, const struct receipt_key *key, json_t **receipt,
                   struct error *err);
