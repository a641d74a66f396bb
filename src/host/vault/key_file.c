#include "host/vault/key_file.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <sodium.h>

#define LOCK_FILE "vault.lock"
#define CHECK_BYTES 16
#define KEY_FILE_LIMIT (2 * KIB)

void master_keys_free(struct master_keys **keys)
{
    sodium_free(take_ptr(keys));
}

int key_file_lock(const struct state *state, struct error *err)
{
    int lock = file_lock(state->fd, LOCK_FILE);
    return lock < 0 ? fail(err, lock, "cannot lock %s/" LOCK_FILE ": %m", state->path) : lock;
}

int heading_read(struct reader *reader, const char *heading)
{
    size_t name_len = strcspn(heading, " ") + 1;
    const char *name = reader_bytes(reader, name_len);
    if (!name || memcmp(name, heading, name_len) != 0)
        return -EBADMSG;
    char digits[8] = { 0 };
    for (size_t i = 0; i + 1 < sizeof digits; i++) {
        char next = (char)reader_u8(reader);
        if (next == '\n')
            break;
        digits[i] = next;
    }
    uint64_t found, known = strtoull(heading + name_len, NULL, 10);
    if (reader->failed || parse_number(digits, UINT32_MAX, &found) < 0 || found < known)
        return -EBADMSG;
    return found > known ? -ENOTSUP : 0;
}

int key_file_error(const struct state *state, const char *file, int code, struct error *err)
{
    if (code == -ENOTSUP)
        return fail_newer(err, "%s/%s", state->path, file);
    if (code != -EBADMSG && code != -EMSGSIZE)
        return fail(err, code, "cannot read %s/%s: %m", state->path, file);
    if (text_equal(file, KEY_FILE))
        return fail(err, -EBADMSG,
                    "%s/" KEY_FILE " is damaged; restore it from a backup. To start afresh, move "
                    "it and the vault away: the secrets are lost, and old logs no longer verify",
                    state->path);
    return fail(err, -EBADMSG,
                "%s/%s is damaged, or belongs to another " KEY_FILE "; restore both from one "
                "backup, or move the vault away and set the secrets again",
                state->path, file);
}

static int parse_keys(const struct buf *file, struct master_keys *keys)
{
    struct reader reader = reader_of(file->data, file->len);
    TRY(heading_read(&reader, KEY_FILE_HEADING));
    const void *stored = reader_bytes(&reader, sizeof *keys);
    const void *stored_check = reader_bytes(&reader, CHECK_BYTES);
    TRY(reader_finish(&reader));
    uint8_t check[CHECK_BYTES];
    crypto_generichash(check, sizeof check, (const uint8_t *)file->data, file->len - sizeof check,
                       NULL, 0);
    if (sodium_memcmp(check, stored_check, sizeof check) != 0)
        return -EBADMSG;
    memcpy(keys, stored, sizeof *keys);
    return 0;
}

int key_file_read(const struct state *state, struct master_keys **keys, struct error *err)
{
    AUTO_LOCKED struct buf file = { 0 };
    TRY(locked_alloc(&file, KEY_FILE_LIMIT, err));
    AUTO_KEYS struct master_keys *found = sodium_malloc(sizeof *found);
    if (!found)
        return fail_memory(err);
    int result = file_read(state->fd, KEY_FILE, &file);
    if (result == 0)
        result = parse_keys(&file, found);
    if (result < 0)
        return key_file_error(state, KEY_FILE, result, err);
    *keys = take_ptr(&found);
    return 0;
}

int key_file_write(const struct state *state, const struct master_keys *keys, struct error *err)
{
    AUTO_LOCKED struct buf file = { 0 };
    TRY(locked_alloc(&file, KEY_FILE_LIMIT, err));
    buf_add_text(&file, KEY_FILE_HEADING);
    buf_add(&file, keys, sizeof *keys);
    uint8_t check[CHECK_BYTES];
    crypto_generichash(check, sizeof check, (const uint8_t *)file.data, file.len, NULL, 0);
    int result = buf_add(&file, check, sizeof check);
    if (result == 0)
        result = file_replace(state->fd, KEY_FILE, file.data, file.len, SURVIVES_POWER_LOSS);
    return result < 0 ? fail(err, result, "cannot write %s/" KEY_FILE ": %m", state->path) : 0;
}

int key_file_read_or_make(const struct state *state, struct master_keys **keys, struct error *err)
{
    int result = key_file_read(state, keys, err);
    if (result != -ENOENT)
        return result;
    /* Creating a new key now would hide the loss of the key that opens the vault. */
    if (faccessat(state->fd, VAULT_FILE, F_OK, 0) == 0)
        return fail(err, -ENOKEY,
                    "%s/" KEY_FILE " is missing, and the vault cannot be read without it; restore "
                    "it, or move %s/" VAULT_FILE " away and set the secrets again",
                    state->path, state->path);
    AUTO_KEYS struct master_keys *made = sodium_malloc(sizeof *made);
    if (!made)
        return fail_memory(err);
    randombytes_buf(made, sizeof *made);
    memcpy(made->previous, made->current, KEY_BYTES);
    TRY(key_file_write(state, made, err));
    *keys = take_ptr(&made);
    return 0;
}
