#include "host/vault/vault_file.h"

#include "host/vault/vault.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <sodium.h>

void vault_close(struct vault *vault)
{
    free(take_ptr(&vault->entries));
    vault->count = 0;
    locked_free(&vault->plain);
    master_keys_free(&vault->keys);
    close_fd(&vault->lock);
}

static int parse_entries(struct vault *vault)
{
    struct reader reader = reader_of(vault->plain.data, vault->plain.len);
    while (reader.left > 0 && !reader.failed) {
        struct vault_entry *entry = ARRAY_APPEND(vault->entries, vault->count);
        if (!entry)
            return -ENOMEM;
        entry->name = reader_string(&reader, SECRET_NAME_MAX);
        entry->kind = reader_u8(&reader);
        entry->updated = (int64_t)reader_u64(&reader);
        entry->body = reader_blob(&reader, &entry->len);
        if (entry->kind < SECRET_VALUE || entry->kind > SECRET_LOGIN)
            return -EBADMSG;
    }
    return reader_finish(&reader);
}

/* READER is past the heading. */
static int decrypt(struct reader *reader, struct vault *vault)
{
    const uint8_t *nonce = reader_bytes(reader, NONCE_BYTES);
    size_t sealed_len = reader->left;
    const uint8_t *sealed = reader_bytes(reader, sealed_len);
    if (reader_finish(reader) < 0 || sealed_len < TAG_BYTES)
        return -EBADMSG;
    TRY(locked_alloc(&vault->plain, sealed_len - TAG_BYTES, NULL));
    const uint8_t *const keys[] = { vault->keys->current, vault->keys->previous };
    for (size_t i = 0; i < COUNT(keys); i++) {
        if (crypto_aead_xchacha20poly1305_ietf_decrypt(
                (uint8_t *)vault->plain.data, NULL, NULL, sealed, sealed_len,
                (const uint8_t *)VAULT_HEADING, HEADING_BYTES, nonce, keys[i]) == 0) {
            buf_commit(&vault->plain, sealed_len - TAG_BYTES);
            return parse_entries(vault);
        }
    }
    return -EBADMSG;
}

int vault_open(const struct state *state, struct vault *vault, struct error *err)
{
    vault->lock = key_file_lock(state, err);
    TRY(vault->lock);
    AUTO_BUF struct buf file = { 0 };
    int result = file_read(state->fd, VAULT_FILE, &file);
    if (result == -ENOENT)
        return 0;
    struct reader reader = reader_of(file.data, file.len);
    if (result == 0)
        result = heading_read(&reader, VAULT_HEADING);
    if (result == 0) {
        TRY(key_file_read_or_make(state, &vault->keys, err));
        result = decrypt(&reader, vault);
    }
    return result < 0 ? key_file_error(state, VAULT_FILE, result, err) : 0;
}

const struct vault_entry *vault_find(const struct vault *vault, const char *name, struct error *err)
{
    struct suggestion suggestion = { .typed = name };
    for (size_t i = 0; i < vault->count; i++) {
        if (text_equal(vault->entries[i].name, name))
            return &vault->entries[i];
        suggestion_consider(&suggestion, vault->entries[i].name);
    }
    if (suggestion.best)
        error_set(err, -ENOENT, "the vault has no secret '%s' (it has '%s')", name,
                  suggestion.best);
    else
        error_set(err, -ENOENT, "the vault has no secret '%s'", name);
    return NULL;
}

/* Uses the start of the nonce, which is new at every write. An inode and a time can both repeat. */
uint64_t vault_generation(const struct state *state)
{
    AUTO_CLOSE int fd = openat(state->fd, VAULT_FILE, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    uint64_t start = 0;
    return fd >= 0 && pread(fd, &start, sizeof start, HEADING_BYTES) > 0 ? start : 0;
}
