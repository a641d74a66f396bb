/* Changing the vault's entries and its key. The monitor only reads, and links none of this. */
#include "host/vault/vault_file.h"
#include "lib/base/file.h"
#include "lib/base/folder.h"
#include "lib/base/text.h"

#include <sodium.h>

/* The name's length and NUL, the kind, the time, and the body's length. */
#define ENTRY_OVERHEAD (4 + 1 + 1 + 8 + 4)

static int format_entries(const struct vault *vault, struct buf *plain, struct error *err)
{
    size_t size = 0;
    for (size_t i = 0; i < vault->count; i++)
        size += ENTRY_OVERHEAD + strlen(vault->entries[i].name) + vault->entries[i].len;
    if (size > VAULT_MAX)
        return fail(err, -ENOSPC, "the vault is full; make room with `cordon secret rm NAME`");
    TRY(locked_alloc(plain, size, err));
    for (size_t i = 0; i < vault->count; i++) {
        const struct vault_entry *entry = &vault->entries[i];
        buf_put_string(plain, entry->name);
        buf_put_u8(plain, (uint8_t)entry->kind);
        buf_put_u64(plain, (uint64_t)entry->updated);
        buf_put_blob(plain, entry->body, entry->len);
    }
    return plain->failed ? fail_memory(err) : 0;
}

static int save(const struct state *state, struct vault *vault, struct error *err)
{
    AUTO_LOCKED struct buf plain = { 0 };
    TRY(format_entries(vault, &plain, err));
    if (!vault->keys)
        TRY(key_file_read_or_make(state, &vault->keys, err));
    uint8_t nonce[NONCE_BYTES];
    randombytes_buf(nonce, sizeof nonce);
    AUTO_BUF struct buf file = { 0 };
    buf_add_text(&file, VAULT_HEADING);
    buf_add(&file, nonce, sizeof nonce);
    char *sealed = buf_reserve(&file, plain.len + TAG_BYTES);
    if (!sealed)
        return fail_memory(err);
    crypto_aead_xchacha20poly1305_ietf_encrypt((uint8_t *)sealed, NULL, (uint8_t *)plain.data,
                                               plain.len, (const uint8_t *)VAULT_HEADING,
                                               HEADING_BYTES, NULL, nonce, vault->keys->current);
    buf_commit(&file, plain.len + TAG_BYTES);
    int result = file_replace(state->fd, VAULT_FILE, file.data, file.len, SURVIVES_POWER_LOSS);
    return result < 0 ? fail(err, result, "cannot write %s/" VAULT_FILE ": %m", state->path) : 0;
}

static int by_name(const void *one, const void *other)
{
    return strcmp(((const struct vault_entry *)one)->name,
                  ((const struct vault_entry *)other)->name);
}

int vault_put(const struct state *state, struct vault *vault, const struct vault_entry *entry,
              struct error *err)
{
    const struct vault_entry *old = vault_find(vault, entry->name, NULL);
    struct vault_entry *place =
        old ? &vault->entries[old - vault->entries] : ARRAY_APPEND(vault->entries, vault->count);
    if (!place)
        return fail_memory(err);
    *place = *entry;
    qsort(vault->entries, vault->count, sizeof *place, by_name);
    return save(state, vault, err);
}

int vault_remove(const struct state *state, struct vault *vault, const char *name,
                 struct error *err)
{
    const struct vault_entry *old = vault_find(vault, name, err);
    if (!old)
        return -ENOENT;
    vault->count--;
    for (size_t i = (size_t)(old - vault->entries); i < vault->count; i++)
        vault->entries[i] = vault->entries[i + 1];
    return save(state, vault, err);
}

/* A writer that was killed leaves a temporary file, which may hold an old key or an old vault. */
static int remove_temporary_files(const struct state *state, struct error *err)
{
    AUTO_STRLIST struct strlist names = { 0 };
    int result = folder_list(state->fd, &names);
    for (size_t i = 0; i < names.count && result == 0; i++) {
        const char *name = names.items[i];
        if ((text_after(name, "." KEY_FILE ".") || text_after(name, "." VAULT_FILE ".")) &&
            unlinkat(state->fd, name, 0) < 0)
            result = last_errno();
    }
    return result < 0 ? fail(err, result, "cannot clear old drafts from %s: %m", state->path) : 0;
}

/* After each step, the key file holds a key that opens the vault. */
int vault_rotate_key(const struct state *state, struct vault *vault, struct error *err)
{
    /* An interrupted rotation may have left the vault encrypted with `previous`, which is
     * overwritten next. */
    TRY(save(state, vault, err));
    struct master_keys *keys = vault->keys;
    memcpy(keys->previous, keys->current, KEY_BYTES);
    randombytes_buf(keys->current, KEY_BYTES);
    TRY(key_file_write(state, keys, err));
    TRY(save(state, vault, err));
    memcpy(keys->previous, keys->current, KEY_BYTES);
    TRY(key_file_write(state, keys, err));
    return remove_temporary_files(state, err);
}
