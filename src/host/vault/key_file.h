/* The file master.key, and the code that it shares with the vault's file. The formats are in
 * docs/internals/formats.md. */
#pragma once

#include "host/vault/locked.h"
#include "host/vault/master_key.h"
#include "lib/base/reader.h"

#define KEY_FILE "master.key"
#define VAULT_FILE "vault"
#define KEY_FILE_HEADING "cordon-master-key 1\n"
#define VAULT_HEADING "cordon-vault 1\n"

struct master_keys {
    uint8_t root[KEY_BYTES];     /* what keys are derived from; it never changes */
    uint8_t current[KEY_BYTES];  /* encrypts the vault */
    uint8_t previous[KEY_BYTES]; /* the same as `current`, except during a rotation */
};

#define AUTO_KEYS AUTO(master_keys_free)

void master_keys_free(struct master_keys **keys);

/* Takes the lock that covers both files. Closing the returned descriptor unlocks. */
int key_file_lock(const struct state *state, struct error *err);
/* Reads the keys into locked memory, and needs no lock. Gives -ENOENT if there is no file yet. */
int key_file_read(const struct state *state, struct master_keys **keys, struct error *err);
/* The caller of these two must hold the lock. */
int key_file_read_or_make(const struct state *state, struct master_keys **keys, struct error *err);
int key_file_write(const struct state *state, const struct master_keys *keys, struct error *err);

/* Reads HEADING, "NAME VERSION\n". -ENOTSUP for a later version, and -EBADMSG for anything else. */
int heading_read(struct reader *reader, const char *heading);
/* Writes the error message, with the fix, for a FILE that could not be read because of CODE. */
int key_file_error(const struct state *state, const char *file, int code, struct error *err);
