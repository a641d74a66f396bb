#include "host/vault/login_import.h"

#include "host/state/file_key.h"
#include "host/vault/secret_text.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <time.h>

static char *login_path(const struct state *state, const struct login_provider *provider)
{
    const char *folder = getenv(provider->folder_variable);
    if (folder && folder[0])
        return text_format("%s/%s", folder, provider->file);
    return text_format("%s/%s/%s", state->home, provider->folder, provider->file);
}

static int read_document(const char *path, json_t **document, struct error *err)
{
    AUTO_BUF struct buf text = { .limit = MIB };
    int result = file_read(AT_FDCWD, path, &text) ?: text_decode(&text);
    if (result < 0)
        return fail(err, result, "cannot read %s: %m", path);
    /* Jansson's own message is not passed on: it quotes the text near the fault. */
    json_error_t fault;
    *document = json_loadb(buf_text(&text), text.len, 0, &fault);
    return *document ? 0 : fail(err, -EINVAL, "%s:%d: this is not JSON in UTF-8", path, fault.line);
}

static int get_token(const json_t *object, const char *key, const char **token, struct error *err)
{
    *token = json_text_at(object, key);
    if (!*token)
        return fail(err, -EINVAL, "it holds no subscription login (there is no \"%s\")", key);
    return secret_text_check(*token, strlen(*token), err) < 0 ? fail_within(err, "\"%s\"", key) : 0;
}

/* In seconds since 1970, or 0. */
static int64_t stated_expiry(const json_t *object)
{
    const json_t *stated = json_object_get(object, "expiresAt");
    double number = json_number_value(stated);
    uint64_t milliseconds = number > 0 && number < (double)INT64_MAX ? (uint64_t)number : 0;
    if (json_is_string(stated) &&
        parse_number(json_string_value(stated), INT64_MAX, &milliseconds) < 0)
        return 0;
    return (int64_t)(milliseconds / 1000);
}

/* A token with no known expiry counts as expired, and is refreshed when it is first needed. */
static int find_login(const struct login_provider *provider, const json_t *document,
                      struct login *login, struct error *err)
{
    const json_t *object = json_object_get(document, provider->object);
    TRY(get_token(object, provider->access_key, &login->access, err));
    TRY(get_token(object, provider->refresh_key, &login->refresh, err));
    if (json_text_at(object, "account_id"))
        TRY(get_token(object, "account_id", &login->account, err));
    int64_t stated = stated_expiry(object);
    login_set_expiry(login, time(NULL), stated ? stated : token_expiry(login->access));
    return 0;
}

/* The agent's file keeps its refresh token after Cordon has spent it. Importing that file again
 * must not replace the valid token in the vault. */
static bool was_imported_from(const struct vault_entry *entry, const char *digest)
{
    struct login stored;
    return entry && entry->kind == SECRET_LOGIN &&
           login_decode(entry->body, entry->len, &stored, NULL) == 0 &&
           text_equal(stored.imported, digest);
}

static int store_login(const struct state *state, const char *name, struct login login,
                       struct error *err)
{
    const struct file_key digest = file_key_of(login.refresh, strlen(login.refresh));
    login.imported = digest.text;
    AUTO_VAULT struct vault vault = VAULT_INIT;
    TRY(vault_open(state, &vault, err));
    if (was_imported_from(vault_find(&vault, name, NULL), digest.text))
        return 0;
    TRY(login_put(state, &vault, name, &login, err));
    return 1;
}

int login_import(const struct state *state, const struct login_provider *provider,
                 struct error *err)
{
    AUTO_FREE char *path = login_path(state, provider);
    if (!path)
        return fail_memory(err);
    AUTO_JSON *document = NULL;
    struct login login = { .account = "" };
    int result = read_document(path, &document, err);
    if (result == 0 && find_login(provider, document, &login, err) < 0)
        result = fail_within(err, "%s", path);
    if (result < 0)
        return fail_advising(err, "sign in with `%s` first", provider->sign_in);
    return store_login(state, provider->secret, login, err);
}
