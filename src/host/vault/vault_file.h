/* The vault's file: a list of entries, encrypted as a whole under the master key. */
#pragma once

#include "host/vault/key_file.h"

#define HEADING_BYTES (sizeof VAULT_HEADING - 1)
#define NONCE_BYTES crypto_aead_xchacha20poly1305_ietf_NPUBBYTES
#define TAG_BYTES crypto_aead_xchacha20poly1305_ietf_ABYTES

#define VAULT_MAX (4 * MIB)
#define SECRET_NAME_MAX 63

/* The numbers are stored. */
enum secret_kind {
    SECRET_VALUE = 1,   /* the body is the value */
    SECRET_COMMAND = 2, /* the body is a list of strings: a program and its arguments */
    SECRET_LOGIN = 3,   /* host/vault/login.h reads the body */
};

struct vault_entry {
    const char *name;
    enum secret_kind kind;
    int64_t updated; /* seconds since 1970 */
    const char *body;
    size_t len;
};

/* Entries point into `plain`, or into what vault_put was given. */
struct vault {
    struct vault_entry *entries;
    size_t count;
    struct buf plain;
    struct master_keys *keys;
    int lock;
};

#define VAULT_INIT \
    {              \
        .lock = -1 \
    }
#define AUTO_VAULT AUTO(vault_close)

/* Holds the lock until vault_close, so do nothing slow in between. No file is an empty vault. */
int vault_open(const struct state *state, struct vault *vault, struct error *err);
void vault_close(struct vault *vault);

/* NULL, with a message in ERR, if there is no such entry. */
const struct vault_entry *vault_find(const struct vault *vault, const char *name,
                                     struct error *err);

/* Each change is on disk when its call returns. vault_put replaces an entry of the same name. */
int vault_put(const struct state *state, struct vault *vault, const struct vault_entry *entry,
              struct error *err);
int vault_remove(const struct state *state, struct vault *vault, const char *name,
                 struct error *err);
int vault_rotate_key(const struct state *state, struct vault *vault, struct error *err);
