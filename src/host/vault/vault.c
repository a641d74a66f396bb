#include "host/vault/vault.h"

#include "host/vault/login.h"
#include "host/vault/secret_command.h"
#include "host/vault/secret_text.h"
#include "lib/base/text.h"

#include <sys/param.h>
#include <time.h>

/* A shorter value occurs inside other text by chance, so it counts only as an exact match. */
#define SHORTEST_DISTINCT 8
#define RENEWAL_RETRY_S 30

/* A copy of an entry, so that the vault need not stay locked while it is used. */
struct source {
    enum secret_kind kind;
    struct buf body;
    struct strlist command;
    struct login login; /* points into the body */
};

static void source_free(struct source *source)
{
    locked_free(&source->body);
    strlist_free(&source->command);
    *source = (struct source){ 0 };
}

static int refuse_missing(const char *name, struct error *err)
{
    const struct login_provider *provider = login_provider_of(name);
    if (provider && text_equal(name, provider->secret))
        error_suffix(err, "bring it in with `cordon secret import %s`", provider->profile);
    else
        error_suffix(err, "store it with `cordon secret set %s`", name);
    return -ENOENT;
}

static int source_load(const struct state *state, const char *name, const char *workspace,
                       struct source *source, struct error *err)
{
    AUTO_VAULT struct vault vault = VAULT_INIT;
    TRY(vault_open(state, &vault, err));
    const struct vault_entry *entry = vault_find(&vault, name, err);
    if (!entry)
        return refuse_missing(name, err);
    source->kind = entry->kind;
    if (entry->kind != SECRET_COMMAND) {
        TRY(locked_copy(&source->body, entry->body, entry->len, err));
        if (entry->kind == SECRET_LOGIN)
            return login_decode(source->body.data, source->body.len, &source->login, err);
        return 0;
    }
    struct reader reader = reader_of(entry->body, entry->len);
    if (reader_strlist(&reader, &source->command) < 0 || source->command.count == 0)
        return fail(err, -EBADMSG, "cannot read the command of the secret '%s'", name);
    if (secret_command_check(state, &source->command, workspace, err) < 0)
        return fail_within(err, "the secret '%s'", name);
    return 0;
}

int vault_check(const struct state *state, const char *name, const char *workspace,
                struct error *err)
{
    AUTO(source_free) struct source source = { 0 };
    return source_load(state, name, workspace, &source, err);
}

int vault_account(const struct state *state, const char *name, struct buf *out, struct error *err)
{
    AUTO(source_free) struct source source = { 0 };
    TRY(source_load(state, name, NULL, &source, err));
    if (source.kind == SECRET_LOGIN && buf_add_text(out, source.login.account) < 0)
        return fail_memory(err);
    return 0;
}

/* Gives 1 if the vault may have changed. A failed renewal is no error until the token expires. */
static int renew_if_due(const struct state *state, const char *name,
                        const struct network_policy *network, struct login *login,
                        struct error *err)
{
    const struct login_provider *provider = login_provider_of(name);
    if (!provider || time(NULL) < login->renew_at)
        return 0;
    if (login_renew(state, provider, network, err) == 0)
        return 1;
    if (time(NULL) >= login->expires_at)
        return fail_within(err, "cannot refresh the login '%s'", name);
    login->renew_at = MIN(time(NULL) + RENEWAL_RETRY_S, login->expires_at);
    return 0;
}

static int source_value(const struct state *state, struct source *source, struct buf *text,
                        int64_t *stale_at, struct error *err)
{
    if (source->kind == SECRET_COMMAND) {
        TRY(locked_alloc(text, SECRET_INPUT_MAX, err));
        TRY(secret_command_run(state, &source->command, text, err));
        *stale_at = time(NULL) + COMMAND_CACHE_S;
        return 0;
    }
    if (source->kind == SECRET_LOGIN) {
        *stale_at = source->login.renew_at;
        return locked_copy(text, source->login.access, strlen(source->login.access), err);
    }
    *stale_at = 0;
    return locked_copy(text, source->body.data, source->body.len, err);
}

int vault_fetch(const struct state *state, const char *name, const char *workspace,
                const struct network_policy *network, struct buf *value, int64_t *stale_at,
                struct error *err)
{
    AUTO(source_free) struct source source = { 0 };
    TRY(source_load(state, name, workspace, &source, err));
    int changed =
        source.kind == SECRET_LOGIN ? renew_if_due(state, name, network, &source.login, err) : 0;
    TRY(changed);
    if (changed) {
        source_free(&source);
        TRY(source_load(state, name, workspace, &source, err));
    }
    if (source_value(state, &source, value, stale_at, err) < 0)
        return fail_within(err, "the secret '%s'", name);
    return 0;
}

static bool contains(const char *text, const char *secret, size_t len)
{
    size_t text_len = strlen(text);
    return (len >= SHORTEST_DISTINCT || len == text_len) && memmem(text, text_len, secret, len);
}

static bool contains_entry(const char *text, const struct vault_entry *entry)
{
    struct login login;
    if (entry->kind == SECRET_LOGIN && login_decode(entry->body, entry->len, &login, NULL) == 0)
        return contains(text, login.access, strlen(login.access)) ||
               contains(text, login.refresh, strlen(login.refresh));
    return entry->kind == SECRET_VALUE && contains(text, entry->body, entry->len);
}

int vault_refuse_leak(const struct state *state, const struct strlist *environment,
                      struct error *err)
{
    AUTO_VAULT struct vault vault = VAULT_INIT;
    TRY(vault_open(state, &vault, err));
    for (size_t v = 0; v < environment->count; v++) {
        const char *variable = environment->items[v], *equals = strchr(variable, '=');
        for (size_t e = 0; equals && e < vault.count; e++) {
            const char *name = vault.entries[e].name;
            int width = (int)(equals - variable);
            if (contains_entry(equals + 1, &vault.entries[e]))
                return fail(err, -EPERM,
                            "the variable %.*s would carry the secret '%s' into the box; give it a "
                            "placeholder instead, with `secrets: {%s: {env: %.*s}}` in the policy",
                            width, variable, name, name, width, variable);
        }
    }
    return 0;
}
