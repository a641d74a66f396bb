#include "scratch.h"

#include "host/audit/receipt.h"
#include "host/state/output_log.h"
#include "host/vault/login.h"
#include "host/vault/secret_text.h"
#include "host/vault/vault_file.h"

#include <sodium.h>
#include <sys/mman.h>

/* A sealed record is accepted once, and is refused if one byte of it is changed. */
static int audit_record(const char *bytes, size_t len, struct buf *result)
{
    struct chain chain = { .key = "made up" };
    struct chain_end next;
    bool is_torn = chain_is_torn(&chain, bytes, len);
    if (len == 0 || chain_advance(&chain, bytes, len))
        return -EBADMSG;
    TRY(buf_add(result, bytes, len));
    TRY(chain_seal(&chain, result, &next));
    size_t changed = (uint8_t)bytes[0] * result->len / 256;
    result->data[changed] ^= 1;
    REQUIRE(!chain_advance(&chain, result->data, result->len));
    result->data[changed] ^= 1;
    REQUIRE(chain_advance(&chain, result->data, result->len) && chain.end.size == result->len);
    REQUIRE(!chain_advance(&chain, result->data, result->len));
    return buf_put_u8(result, is_torn);
}

/* The input overwrites the start of a valid head, which must then be refused or be unchanged. */
static int audit_head(const char *bytes, size_t len, struct buf *result)
{
    const struct chain chain = { .key = "made up" };
    struct chain_end head;
    AUTO_CLOSE int fd = memfd_create("head", MFD_CLOEXEC);
    REQUIRE(chain_write_head(&chain, fd) == 0 && pwrite(fd, bytes, len, 0) == (ssize_t)len);
    TRY(chain_read_head(&chain, fd, &head));
    REQUIRE(head.seq == 0 && head.size == 0);
    return buf_add_text(result, "unchanged");
}

/* The fuzzer cannot forge a signature, so every input must be refused. */
static int receipt(const char *bytes, size_t len, struct buf *result)
{
    static struct receipt_key key;
    if (!key.hex[0]) {
        uint8_t secret[crypto_sign_SECRETKEYBYTES], seed[crypto_sign_SEEDBYTES] = { 1 };
        REQUIRE(sodium_init() >= 0 && crypto_sign_seed_keypair(key.bytes, secret, seed) == 0);
        sodium_bin2hex(key.hex, sizeof key.hex, key.bytes, sizeof key.bytes);
    }
    struct error err = { 0 };
    AUTO_JSON *verified = NULL;
    REQUIRE(explained(receipt_verify(bytes, len, &key, &verified, &err), &err) < 0 && !verified);
    return buf_add_text(result, "refused");
}

static int login(const char *bytes, size_t len, struct buf *result)
{
    struct error err = { 0 };
    struct login read;
    TRY(explained(login_decode(bytes, len, &read, &err), &err));
    login_set_expiry(&read, 1000, token_expiry(read.access));
    REQUIRE(read.renew_at >= 1000 && read.renew_at <= read.expires_at);
    return buf_add_text(result, read.refresh);
}

static int secret_value(const char *bytes, size_t len, struct buf *result)
{
    struct error err = { 0 };
    TRY(buf_add(result, bytes, len));
    TRY(explained(secret_text_clean(result, &err), &err));
    REQUIRE(result->len > 0 && strcspn(result->data, "\r\n") == result->len);
    return 0;
}

/* The input gets a valid checksum, so that the code after that check is reached too. */
static int master_key(const char *bytes, size_t len, struct buf *result)
{
    uint8_t check[16];
    AUTO_BUF struct buf file = { 0 };
    AUTO_KEYS struct master_keys *keys = NULL;
    struct error err = { 0 };
    crypto_generichash(check, sizeof check, (const uint8_t *)bytes, len, NULL, 0);
    buf_add(&file, bytes, len);
    TRY(buf_add(&file, check, sizeof check));
    scratch_put(KEY_FILE, file.data, file.len);
    TRY(explained(key_file_read(scratch_state(), &keys, &err), &err));
    REQUIRE(len > sizeof *keys && memcmp(keys, bytes + len - sizeof *keys, sizeof *keys) == 0);
    return buf_add(result, keys, sizeof *keys);
}

static const struct master_keys made_up_keys = { "root", "current", "previous" };

static int open_vault(const char *bytes, size_t len, struct vault *vault)
{
    struct error err = { 0 };
    TRY(key_file_write(scratch_state(), &made_up_keys, &err));
    scratch_put(VAULT_FILE, bytes, len);
    return explained(vault_open(scratch_state(), vault, &err), &err);
}

/* The fuzzer cannot forge an authentication tag, so every input must be refused. */
static int vault_file(const char *bytes, size_t len, struct buf *result)
{
    AUTO_VAULT struct vault vault = VAULT_INIT;
    REQUIRE(open_vault(bytes, len, &vault) < 0 && vault.count == 0);
    return buf_add_text(result, "refused");
}

/* The input is the vault's plaintext. */
static int vault_entries(const char *bytes, size_t len, struct buf *result)
{
    static const uint8_t nonce[crypto_aead_xchacha20poly1305_ietf_NPUBBYTES];
    const size_t sealed_len = len + crypto_aead_xchacha20poly1305_ietf_ABYTES;
    AUTO_BUF struct buf file = { 0 };
    buf_add_text(&file, VAULT_HEADING);
    buf_add(&file, nonce, sizeof nonce);
    uint8_t *sealed = (uint8_t *)buf_reserve(&file, sealed_len);
    EXPECT(sealed);
    crypto_aead_xchacha20poly1305_ietf_encrypt(
        sealed, NULL, (const uint8_t *)bytes, len, (const uint8_t *)VAULT_HEADING,
        strlen(VAULT_HEADING), NULL, nonce, made_up_keys.previous);
    buf_commit(&file, sealed_len);
    AUTO_VAULT struct vault vault = VAULT_INIT;
    TRY(open_vault(file.data, file.len, &vault));
    for (const struct vault_entry *one = vault.entries;
         vault.count && one < vault.entries + vault.count; one++) {
        REQUIRE(one->kind >= SECRET_VALUE && one->kind <= SECRET_LOGIN);
        REQUIRE(strlen(one->name) <= SECRET_NAME_MAX && vault_find(&vault, one->name, NULL));
        buf_put_string(result, one->name);
        buf_put_u8(result, (uint8_t)one->kind);
        buf_put_u64(result, (uint64_t)one->updated);
        buf_put_blob(result, one->body, one->len);
    }
    REQUIRE(same_bytes(result, bytes, len));
    return 0;
}

static int on_output(void *owner, int descriptor, const char *bytes, size_t len)
{
    REQUIRE(descriptor == STDOUT_FILENO || descriptor == STDERR_FILENO);
    return buf_add(owner, bytes, len);
}

/* In a fleet, this file comes from a node. */
static int output_log(const char *bytes, size_t len, struct buf *result)
{
    struct error err = { 0 };
    const struct box box = { .fd = scratch_state()->fd };
    scratch_put(OUTPUT_NEWER, bytes, len);
    TRY(explained(output_log_read(&box, false, on_output, result, &err), &err));
    REQUIRE(result->len <= len);
    return 0;
}

#define TIME "\0\0\0\0abcd"
#define HEX "0123456789abcdef0123456789abcdef"

const struct fuzz_target fuzz_targets[] = {
    { "audit-record", audit_record, { SEED("{\"seq\":1,\"time\":\"now\",\"event\":\"start\"") } },
    { "audit-head", audit_head, { SEED("cordon-audit-head 1 00000000000000000000 0") } },
    { "receipt",
      receipt,
      {
          SEED("{\"receipt\":1,\"runs\":[{\"a\":1.5}],\"key\":\"8a88e3dd7409f195fd52db2d3cba5d72\","
               "\"signature\":\"" HEX HEX HEX HEX "\"}"),
      } },
    { "login",
      login,
      {
          SEED("\0\0\0\25h.eyJleHAiOjk5OTl9.s\0\0\0\0\2r\0\0\0\0\1\0\0\0\0\1\0"
               "0123456701234567"),
      } },
    { "secret-value", secret_value, { SEED("\357\273\277 made-up\r\n") } },
    { "master-key", master_key, { SEED(KEY_FILE_HEADING HEX HEX HEX) } },
    { "vault-file", vault_file, { SEED(VAULT_HEADING HEX HEX), SEED("cordon-vault 2\n") } },
    { "vault-entries",
      vault_entries,
      { SEED("\0\0\0\2a\0\1" TIME "\0\0\0\7made-up"
             "\0\0\0\2b\0\3" TIME "\0\0\0\0") } },
    { "output-log", output_log, { SEED("\1\0\0\0\3out\2\0\0\0\3err\1\0\0\0\7half") } },
    { 0 },
};
