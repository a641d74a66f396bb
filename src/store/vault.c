#include "store/vault.h"

#include "base/text.h"
#include "store/secret_command.h"
#include "store/secret_text.h"
#include "store/vault_file.h"

#include <sodium.h>
#include <time.h>

/* A shorter value turns up inside other words by chance, so only its whole is looked for. */
#define SHORTEST_DISTINCT 8

/* A copy of an entry, so that the vault need not stay locked while it is used. */
struct source {
    enum secret_kind kind;
    struct buf body;
    struct strlist command;
};

static void source_free(struct source *source)
{
    locked_free(&source->body);
    strlist_free(&source->command);
}

void secret_value_free(struct secret_value *value)
{
    sodium_free(value->text);
    *value = (struct secret_value){ 0 };
}

static int refuse_missing(const char *name, struct error *err)
{
    if (!err)
        return -ENOENT;
    const struct error missing = *err;
    return fail(err, -ENOENT, "%s; store it with `cordon secret set %s`", missing.text, name);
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
        TRY(locked_alloc(&source->body, entry->len, err));
        return buf_add(&source->body, entry->body, entry->len) < 0 ? fail_memory(err) : 0;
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

int vault_fetch(const struct state *state, const char *name, const char *workspace,
                const struct network_policy *network, struct secret_value *value, int64_t *stale_at,
                struct error *err)
{
    AUTO(source_free) struct source source = { 0 };
    TRY(source_load(state, name, workspace, &source, err));
    *stale_at = 0;
    if (source.kind == SECRET_COMMAND) {
        TRY(locked_alloc(&source.body, SECRET_INPUT_MAX, err));
        if (secret_command_run(state, &source.command, &source.body, err) < 0)
            return fail_within(err, "the secret '%s'", name);
        *stale_at = time(NULL) + COMMAND_CACHE_S;
    }
    value->len = source.body.len;
    value->text = take_ptr(&source.body.data);
    return 0;
}

static bool holds(const char *text, const char *secret, size_t len)
{
    size_t text_len = strlen(text);
    return (len >= SHORTEST_DISTINCT || len == text_len) && memmem(text, text_len, secret, len);
}

static bool holds_entry(const char *text, const struct vault_entry *entry)
{
    return entry->kind == SECRET_VALUE && holds(text, entry->body, entry->len);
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
            if (holds_entry(equals + 1, &vault.entries[e]))
                return fail(err, -EPERM,
                            "the variable %.*s would carry the secret '%s' into the box; give it a "
                            "placeholder instead, with `secrets: {%s: {env: %.*s}}` in the policy",
                            width, variable, name, name, width, variable);
        }
    }
    return 0;
}
