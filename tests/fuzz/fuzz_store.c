#include "fuzz.h"

#include "store/login.h"
#include "store/receipt.h"
#include "store/secret_text.h"

#include <sodium.h>
#include <sys/mman.h>

/* A record is taken as it was sealed, and with no byte changed. */
static int audit_record(const char *bytes, size_t len, struct buf *result)
{
    struct chain chain = { .key = "made up" };
    struct chain_end next;
    bool is_torn = chain_is_torn(&chain, bytes, len);
    if (len == 0 || chain_follow(&chain, bytes, len))
        return -EBADMSG;
    TRY(buf_add(result, bytes, len));
    TRY(chain_seal(&chain, result, &next));
    size_t changed = (uint8_t)bytes[0] * result->len / 256;
    result->data[changed] ^= 1;
    REQUIRE(!chain_follow(&chain, result->data, result->len));
    result->data[changed] ^= 1;
    REQUIRE(chain_follow(&chain, result->data, result->len) && chain.end.size == result->len);
    REQUIRE(!chain_follow(&chain, result->data, result->len));
    return buf_put_u8(result, is_torn);
}

/* The input is written over the start of a true head, which must then be refused or unchanged. */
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

/* Nothing that the fuzzer can make is signed. */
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
    { 0 },
};
