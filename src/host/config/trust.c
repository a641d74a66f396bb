#include "host/config/trust.h"

#include "lib/base/text.h"

#include <sodium.h>

#define TRUST_FOLDER "trust"
#define TRUST_FORMAT 2
#define BASE64 sodium_base64_VARIANT_ORIGINAL

struct hash_text {
    char text[2 * crypto_hash_sha256_BYTES + sizeof ".json"];
};

static struct hash_text hash_of(const char *bytes, size_t len, const char *suffix)
{
    unsigned char hash[crypto_hash_sha256_BYTES];
    char hex[2 * sizeof hash + 1];
    struct hash_text out;
    crypto_hash_sha256(hash, (const unsigned char *)bytes, len);
    sodium_bin2hex(hex, sizeof hex, hash, sizeof hash);
    snprintf(out.text, sizeof out.text, "%s%s", hex, suffix);
    return out;
}

static struct hash_text pin_name(const char *workspace)
{
    return hash_of(workspace, strlen(workspace), ".json");
}

void pin_free(struct pin *pin)
{
    buf_free(&pin->text);
}

bool pin_matches(const struct pin *pin, const struct buf *content)
{
    return text_equal(pin->sha256, hash_of(buf_text(content), content->len, "").text);
}

static bool read_fields(const json_t *stored, struct pin *pin)
{
    const char *sha256 = json_text_at(stored, "sha256"), *text = json_text_at(stored, "text");
    if (!sha256 || !sha256[0] || text_copy(pin->sha256, sizeof pin->sha256, sha256) < 0)
        return false;
    if (!text)
        return json_int_at(stored, "format") == 1;
    size_t len = strlen(text);
    AUTO_FREE uint8_t *bytes = malloc(len + 1);
    pin->has_text = true;
    return bytes && sodium_base642bin(bytes, len, text, len, NULL, &len, NULL, BASE64) == 0 &&
           buf_add(&pin->text, bytes, len) == 0 && pin_matches(pin, &pin->text);
}

int pin_read(const struct state *state, const char *workspace, struct pin *pin, struct error *err)
{
    /* Reading must not create a folder, and there may be no state folder yet: see state_peek. */
    if (state->fd < 0 || (faccessat(state->fd, TRUST_FOLDER, F_OK, 0) < 0 && errno == ENOENT))
        return 0;
    AUTO_CLOSE int folder = state_folder(state, TRUST_FOLDER, err);
    TRY(folder);
    AUTO_JSON *stored = NULL;
    int result = json_read_file(folder, pin_name(workspace).text, &stored, err);
    if (result < 0 && result != -EBADMSG)
        return result == -ENOENT ? 0 : result;
    if (json_int_at(stored, "format") > TRUST_FORMAT)
        return fail_newer(err, "the pin of %s", workspace);
    if (!read_fields(stored, pin))
        return fail(err, -EBADMSG,
                    "the pin of %s/" PROJECT_POLICY " is damaged; `cordon trust` replaces it",
                    workspace);
    return 0;
}

int trust_pin(const struct state *state, const char *workspace, const struct buf *content,
              struct error *err)
{
    AUTO_CLOSE int folder = state_folder(state, TRUST_FOLDER, err);
    TRY(folder);
    size_t size = sodium_base64_encoded_len(content->len, BASE64);
    AUTO_FREE char *text = malloc(size);
    if (!text)
        return fail_memory(err);
    sodium_bin2base64(text, size, (const uint8_t *)buf_text(content), content->len, BASE64);
    AUTO_JSON *pin =
        json_pack("{si so ss ss}", "format", TRUST_FORMAT, "workspace", json_lossy(workspace),
                  "sha256", hash_of(buf_text(content), content->len, "").text, "text", text);
    return json_write_file(folder, pin_name(workspace).text, pin, SURVIVES_POWER_LOSS, err);
}

int trust_list(const struct state *state, struct strlist *workspaces, struct error *err)
{
    return state_list_workspaces(state, TRUST_FOLDER, workspaces, err);
}

int trust_revoke(const struct state *state, const char *workspace, struct error *err)
{
    AUTO_CLOSE int folder = state_folder(state, TRUST_FOLDER, err);
    TRY(folder);
    if (unlinkat(folder, pin_name(workspace).text, 0) == 0)
        return 1;
    return errno == ENOENT ? 0 : fail(err, -errno, "cannot remove the pin of %s: %m", workspace);
}
