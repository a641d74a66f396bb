#include "host/vault/login.h"

#include "lib/base/text.h"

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
