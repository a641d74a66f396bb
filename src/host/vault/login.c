#include "host/vault/login.h"

#include "host/vault/vault.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <sodium.h>
#include <sys/param.h>
#include <time.h>

/* A token is renewed this long before it ends, so that no request leaves with a dying one. */
#define RENEWAL_MARGIN_S 300

const struct login_provider login_providers[] = {
    {
        .profile = "claude",
        .secret = "claude-login",
        .sign_in = "claude auth login",
        .folder_variable = "CLAUDE_CONFIG_DIR",
        .folder = ".claude",
        .file = ".credentials.json",
        .object = "claudeAiOauth",
        .access_key = "accessToken",
        .refresh_key = "refreshToken",
        .host = "platform.claude.com",
        .path = "/v1/oauth/token",
        .client_id = "9d1c250a-e61b-44d9-88ed-5944d1962f5e",
    },
    {
        .profile = "codex",
        .secret = "codex-login",
        .sign_in = "codex login",
        .folder_variable = "CODEX_HOME",
        .folder = ".codex",
        .file = "auth.json",
        .object = "tokens",
        .access_key = "access_token",
        .refresh_key = "refresh_token",
        .host = "auth.openai.com",
        .path = "/oauth/token",
        .client_id = "app_EMoamEEZ73f0CkXaXp7hrann",
    },
    { 0 },
};

const struct login_provider *login_provider_of(const char *word)
{
    for (const struct login_provider *provider = login_providers; provider->profile; provider++)
        if (text_equal(word, provider->profile) || text_equal(word, provider->secret))
            return provider;
    return NULL;
}

int login_put(const struct state *state, struct vault *vault, const char *name,
              const struct login *login, struct error *err)
{
    AUTO_LOCKED struct buf body = { 0 };
    TRY(locked_alloc(&body, 3 * SECRET_MAX + KIB, err));
    buf_put_string(&body, login->access);
    buf_put_string(&body, login->refresh);
    buf_put_string(&body, login->account);
    buf_put_string(&body, login->imported);
    buf_put_u64(&body, (uint64_t)login->renew_at);
    if (buf_put_u64(&body, (uint64_t)login->expires_at) < 0)
        return fail(err, -EMSGSIZE, "the login is too large");
    const struct vault_entry entry = { name, SECRET_LOGIN, time(NULL), body.data, body.len };
    return vault_put(state, vault, &entry, err);
}

int login_decode(const void *body, size_t len, struct login *login, struct error *err)
{
    struct reader reader = reader_of(body, len);
    login->access = reader_string(&reader, SECRET_MAX);
    login->refresh = reader_string(&reader, SECRET_MAX);
    login->account = reader_string(&reader, SECRET_MAX);
    login->imported = reader_string(&reader, SECRET_MAX);
    login->renew_at = (int64_t)reader_u64(&reader);
    login->expires_at = (int64_t)reader_u64(&reader);
    if (reader_finish(&reader) < 0)
        return fail(err, -EBADMSG, "the login cannot be read; import it again");
    return 0;
}

void login_set_expiry(struct login *login, int64_t now, int64_t expires_at)
{
    int64_t left = expires_at > now ? expires_at - now : 0;
    login->expires_at = now + left;
    login->renew_at = login->expires_at - MIN(RENEWAL_MARGIN_S, left / 2);
}

int64_t token_expiry(const char *token)
{
    const char *claims = strchr(token, '.');
    char text[SECRET_MAX];
    size_t len;
    if (!claims ||
        sodium_base642bin((uint8_t *)text, sizeof text, claims + 1, strcspn(claims + 1, ".="), NULL,
                          &len, NULL, sodium_base64_VARIANT_URLSAFE_NO_PADDING) < 0)
        return 0;
    AUTO_JSON *parsed = json_loadb(text, len, 0, NULL);
    return json_int_at(parsed, "exp");
}
