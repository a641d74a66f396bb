#include "store/trust.h"

#include "base/json.h"
#include "base/text.h"

#include <sodium.h>

#define TRUST_FOLDER "trust"
#define TRUST_FORMAT 1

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

int trust_check(const struct state *state, const char *workspace, const struct buf *content,
                struct error *err)
{
    /* Looking makes no folder, and there may be no state yet: see state_peek. */
    if (state->fd < 0 || (faccessat(state->fd, TRUST_FOLDER, F_OK, 0) < 0 && errno == ENOENT))
        return TRUST_NEVER_GIVEN;
    AUTO_CLOSE int folder = state_folder(state, TRUST_FOLDER, err);
    TRY(folder);
    AUTO_JSON *pin = NULL;
    int result = json_read_file(folder, pin_name(workspace).text, &pin, err);
    /* A damaged pin vouches for nothing, and `cordon trust` replaces it. */
    if (result == -ENOENT || result == -EBADMSG)
        return TRUST_NEVER_GIVEN;
    TRY(result);
    if (json_integer_value(json_object_get(pin, "format")) > TRUST_FORMAT)
        return fail(err, -ENOTSUP, "%s was trusted by a newer Cordon; upgrade this one", workspace);
    const char *pinned = json_text_at(pin, "sha256");
    bool holds = pinned && text_equal(pinned, hash_of(buf_text(content), content->len, "").text);
    return holds ? TRUST_HOLDS : TRUST_OUTDATED;
}

int trust_pin(const struct state *state, const char *workspace, const struct buf *content,
              struct error *err)
{
    /* This refuses to overwrite a pin of a newer format. */
    TRY(trust_check(state, workspace, content, err));
    AUTO_CLOSE int folder = state_folder(state, TRUST_FOLDER, err);
    TRY(folder);
    AUTO_JSON *pin =
        json_pack("{si so ss}", "format", TRUST_FORMAT, "workspace", json_lossy(workspace),
                  "sha256", hash_of(buf_text(content), content->len, "").text);
    return json_write_file(folder, pin_name(workspace).text, pin, SURVIVES_POWER_LOSS, err);
}

int trust_revoke(const struct state *state, const char *workspace, struct error *err)
{
    AUTO_CLOSE int folder = state_folder(state, TRUST_FOLDER, err);
    TRY(folder);
    if (unlinkat(folder, pin_name(workspace).text, 0) == 0)
        return 1;
    return errno == ENOENT ? 0 : fail(err, -errno, "cannot remove the pin of %s: %m", workspace);
}
