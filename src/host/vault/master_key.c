#include "host/vault/master_key.h"

#include "host/vault/key_file.h"

#include <sodium.h>
#include <string.h>

static int load_keys(const struct state *state, struct master_keys **keys, struct error *err)
{
    int result = key_file_read(state, keys, err);
    if (result != -ENOENT)
        return result;
    AUTO_CLOSE int lock = key_file_lock(state, err);
    TRY(lock);
    return key_file_read_or_make(state, keys, err);
}

int master_key_derive(const struct state *state, const char *purpose, const char *subject,
                      uint8_t key[KEY_BYTES], struct error *err)
{
    AUTO_KEYS struct master_keys *keys = NULL;
    TRY(load_keys(state, &keys, err));
    /* Both strings are hashed with their NULs, so that no two pairs give the same bytes. */
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, keys->root, KEY_BYTES, KEY_BYTES);
    crypto_generichash_update(&hash, (const uint8_t *)purpose, strlen(purpose) + 1);
    crypto_generichash_update(&hash, (const uint8_t *)subject, strlen(subject) + 1);
    crypto_generichash_final(&hash, key, KEY_BYTES);
    sodium_memzero(&hash, sizeof hash);
    return 0;
}
