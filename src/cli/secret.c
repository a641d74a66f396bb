/* `cordon secret`: managing the vault. */
#include "cli/call.h"
#include "cli/ui/secret_input.h"
#include "cli/verbs.h"
#include "host/vault/login_import.h"
#include "host/vault/secret_command.h"
#include "host/vault/secret_text.h"
#include "host/vault/vault_file.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <sys/param.h>
#include <time.h>

#define IMPORT_SYNOPSIS "cordon secret import claude|codex"

static const char *const kind_names[] = {
    [SECRET_VALUE] = "value",
    [SECRET_COMMAND] = "command",
    [SECRET_LOGIN] = "login",
};

static const struct option_spec set_options[] = {
    { "command", OPTION_FLAG, 0, "PATH [ARG...]", "run this program for the value, when needed" },
    { 0 },
};

static int store(const struct state *state, const char *name, enum secret_kind kind,
                 const struct buf *body, struct error *err)
{
    AUTO_VAULT struct vault vault = VAULT_INIT;
    TRY(vault_open(state, &vault, err));
    bool existed = vault_find(&vault, name, NULL);
    const struct vault_entry entry = { name, kind, time(NULL), body->data, body->len };
    TRY(vault_put(state, &vault, &entry, err));
    say("%s the secret '%s'", existed ? "replaced" : "stored", name);
    return 0;
}

static int set_value(const struct call *call, const char *name, struct error *err)
{
    AUTO_LOCKED struct buf value = { 0 };
    if (secret_input_read(name, &value, err) < 0)
        return say_error(err, EXIT_USAGE);
    return store(&call->state, name, SECRET_VALUE, &value, err);
}

static int set_command(const struct call *call, const char *name, struct error *err)
{
    const struct strlist command = { call->operands.items + 1, call->operands.count - 1 };
    if (secret_command_check(&call->state, &command, NULL, err) < 0)
        return say_error(err, err->code == -EPERM ? EXIT_REFUSED : EXIT_USAGE);
    AUTO_BUF struct buf body = { 0 };
    if (buf_put_strlist(&body, &command) < 0)
        return fail_memory(err);
    return store(&call->state, name, SECRET_COMMAND, &body, err);
}

static int secret_name_check(const char *name, struct error *err)
{
    bool valid = strlen(name) <= SECRET_NAME_MAX && (isalnum((uint8_t)name[0]) || name[0] == '_');
    for (const char *at = name; valid && *at; at++)
        valid = isalnum((uint8_t)*at) || strchr("._-", *at);
    /* The message does not quote the name, because a user may type NAME=VALUE by mistake. */
    if (!valid)
        return fail(err, -EINVAL,
                    "a secret's name is up to %d letters, digits, '.', '_' and '-', as in "
                    "`cordon secret set github`; the value comes from standard input",
                    SECRET_NAME_MAX);
    return 0;
}

static int check_set(const struct strlist *operands, bool has_command, struct error *err)
{
    TRY(secret_name_check(operands->items[0], err));
    if (has_command && operands->count == 1)
        return fail(err, -EINVAL, "--command needs a program: --command ABSOLUTE_PATH [ARG...]");
    if (!has_command && operands->count > 1)
        return fail(err, -EINVAL,
                    "the value comes from standard input, never an argument, which other programs "
                    "and your shell's history can read; run `cordon secret set %s` and paste it",
                    operands->items[0]);
    return 0;
}

static int set_secret(struct call *call, struct error *err)
{
    const bool *has_command = call->flags;
    if (check_set(&call->operands, *has_command, err) < 0)
        return say_error(err, EXIT_USAGE);
    return (*has_command ? set_command : set_value)(call, call->operands.items[0], err);
}

/* Of a command only the program is shown: its arguments may be secret too. */
static json_t *describe(const struct vault_entry *entry)
{
    AUTO_STRLIST struct strlist command = { 0 };
    struct reader reader = reader_of(entry->body, entry->len);
    if (entry->kind == SECRET_COMMAND && reader_strlist(&reader, &command) < 0)
        return NULL;
    char updated[32] = "";
    struct tm parts;
    if (gmtime_r(&(time_t){ entry->updated }, &parts))
        strftime(updated, sizeof updated, "%FT%TZ", &parts);
    return json_pack("{s:s, s:s, s:s, s:o}", "name", entry->name, "kind", kind_names[entry->kind],
                     "updated", updated, "program",
                     json_lossy(command.count ? command.items[0] : NULL));
}

static void print_secrets(const json_t *rows)
{
    int width = 4;
    for (size_t i = 0; i < json_array_size(rows); i++)
        width = MAX(width, (int)strlen(json_text_at(json_array_get(rows, i), "name")));
    printf("%-*s  %-20s  %s\n", width, "NAME", "UPDATED", "KIND");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *program = json_text_at(row, "program");
        AUTO_BUF struct buf shown = { 0 };
        if (program && buf_add_text(&shown, " ") == 0)
            text_escape(&shown, program, strlen(program), ESCAPE_LINE);
        printf("%-*s  %-20s  %s%s\n", width, json_text_at(row, "name"),
               json_text_at(row, "updated"), json_text_at(row, "kind"), buf_text(&shown));
    }
}

/* A function of its own, so that the vault is closed before anything is printed. */
static int describe_all(const struct state *state, json_t *rows, struct error *err)
{
    AUTO_VAULT struct vault vault = VAULT_INIT;
    TRY(vault_open(state, &vault, err));
    for (size_t i = 0; i < vault.count; i++)
        if (json_array_append_new(rows, describe(&vault.entries[i])) < 0)
            return fail_memory(err);
    return 0;
}

static int list_secrets(struct call *call, struct error *err)
{
    AUTO_JSON *rows = json_array();
    TRY(describe_all(&call->state, rows, err));
    if (call->json)
        return json_print(rows, err);
    print_secrets(rows);
    return 0;
}

static int remove_secret(struct call *call, struct error *err)
{
    const char *name = call->operands.items[0];
    AUTO_VAULT struct vault vault = VAULT_INIT;
    TRY(vault_open(&call->state, &vault, err));
    TRY(vault_remove(&call->state, &vault, name, err));
    say("removed the secret '%s'", name);
    return 0;
}

static int import_login(struct call *call, struct error *err)
{
    const char *agent = call->operands.items[0];
    const struct login_provider *provider = login_provider_of(agent);
    int stored = provider
                     ? login_import(&call->state, provider, err)
                     : fail(err, -EINVAL,
                            "there is no login to import for '%s'; usage: " IMPORT_SYNOPSIS, agent);
    if (stored < 0)
        return say_error(err, stored == -EINVAL ? EXIT_USAGE : EXIT_REFUSED);
    if (stored)
        say("stored the secret '%s', for `cordon run --profile %s`.\nOnce Cordon refreshes it, "
            "your own copy may stop working, and the other way round.\nTo keep both, run `%s` "
            "again now",
            provider->secret, provider->profile, provider->sign_in);
    else
        say("'%s' came from this very login, and was left as it is; for a new one, run `%s` first",
            provider->secret, provider->sign_in);
    return 0;
}

static int rotate_key(struct call *call, struct error *err)
{
    AUTO_VAULT struct vault vault = VAULT_INIT;
    TRY(vault_open(&call->state, &vault, err));
    TRY(vault_rotate_key(&call->state, &vault, err));
    say("the vault is now encrypted under a new key; back up %s/" KEY_FILE " again",
        call->state.path);
    return 0;
}

static int secret_set(char **argv)
{
    bool has_command = false;
    struct call call = { set_secret, NEEDS_KEYS, &has_command };
    const struct usage usage = {
        .synopsis = "cordon secret set NAME [--command ABSOLUTE_PATH [ARG...]]",
        .summary = "Store a secret, or replace it. The value comes from standard input.",
        .groups = { { set_options, &has_command } },
        .min_operands = 1,
        .max_operands = ANY_NUMBER,
        .command_at = 2,
    };
    return call_perform(&call, &usage, argv);
}

static int secret_list(char **argv)
{
    struct call call = { list_secrets, NEEDS_KEYS };
    const struct usage usage = {
        .synopsis = "cordon secret list [--json]",
        .summary = "List the secrets. No command prints a value.",
        .groups = { { json_option, &call.json } },
    };
    return call_perform(&call, &usage, argv);
}

static int secret_rm(char **argv)
{
    struct call call = { remove_secret, NEEDS_KEYS };
    const struct usage usage = {
        .synopsis = "cordon secret rm NAME",
        .summary = "Remove a secret. Running boxes lose the use of it too.",
        .min_operands = 1,
        .max_operands = 1,
    };
    return call_perform(&call, &usage, argv);
}

static int secret_import(char **argv)
{
    struct call call = { import_login, NEEDS_KEYS };
    const struct usage usage = {
        .synopsis = IMPORT_SYNOPSIS,
        .summary = "Copy the agent's subscription login into the vault, for its profile to use.",
        .min_operands = 1,
        .max_operands = 1,
    };
    return call_perform(&call, &usage, argv);
}

static int secret_rotate_key(char **argv)
{
    struct call call = { rotate_key, NEEDS_KEYS };
    const struct usage usage = {
        .synopsis = "cordon secret rotate-key",
        .summary = "Encrypt the vault under a new key. Old audit logs and receipts still verify.",
    };
    return call_perform(&call, &usage, argv);
}

int verb_secret(char **argv)
{
    static const struct verb verbs[] = {
        { "set", secret_set, "store a secret, from standard input or a command" },
        { "list", secret_list, "list the secrets, without their values" },
        { "rm", secret_rm, "remove a secret" },
        { "import", secret_import, "copy the subscription login of Claude Code or Codex" },
        { "rotate-key", secret_rotate_key, "encrypt the vault under a new key" },
        { 0 },
    };
    return verbs_dispatch("cordon secret", verbs, argv);
}
