/* Expanding the variables in a profile's text for a settings file. */
#include "host/agents/template.h"

#include "host/vault/vault.h"
#include "lib/base/text.h"

#define PLACEHOLDER_TAIL 20
#define SERVER_VARIABLE "${mcp."

const char template_briefing[] =
    "You are in a Cordon box: a sandbox with a copy of the project and a limited network. "
    "If something that you need is refused, do not work around it. Ask the user with "
    "`cordon request host HOST --why TEXT --wait`; `cordon request --help` lists what else you can "
    "ask for. You cannot push or open a pull request from here. When your work is ready, run "
    "`cordon propose --title TEXT --body TEXT`, and the user will review it and ship it.";

/* What a program needs to reach the network from a box. Some agents keep these variables from a
 * server that they start, unless their settings name each one. */
static char *const network_variables[] = {
    "http_proxy",         "https_proxy",         "no_proxy",
    "HTTP_PROXY",         "HTTPS_PROXY",         "NO_PROXY",
    "SSL_CERT_FILE",      "CURL_CA_BUNDLE",      "GIT_SSL_CAINFO",
    "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", NULL,
};

static int add_command_fields(json_t *server, const struct mcp_entry *entry,
                              const struct policy *policy)
{
    AUTO_STRLIST struct strlist names = { 0 };
    strlist_add_all(&names, network_variables);
    for (size_t i = 0; i < policy->secret_count; i++)
        if (policy->secrets[i].env)
            strlist_add(&names, policy->secrets[i].env);
    TRY(names.failed);
    AUTO_JSON *environment = json_object();
    for (size_t i = 0; i < names.count; i++)
        TRY(json_object_set_new(environment, names.items[i], json_sprintf("$%s", names.items[i])));
    const struct strlist *command = &entry->command;
    const struct strlist arguments = { .items = command->items + 1, .count = command->count - 1 };
    return json_object_update_new(
        server, json_pack("{so so so so sO}", "command", json_from_strlist(command), "program",
                          json_lossy(command->items[0]), "arguments", json_from_strlist(&arguments),
                          "variables", json_from_strlist(&names), "environment", environment));
}

static int add_secret_fields(json_t *server, const struct secret_use *use, const struct box *box)
{
    const char *header = use->header ?: "Authorization";
    const char *scheme = strcasecmp(header, "Authorization") == 0 ? "Bearer " : "";
    return json_object_update_new(server, json_pack("{ss ss+}", "header", header, "credential",
                                                    scheme, box_placeholder(box, use->name).text));
}

json_t *template_servers(const struct box *box, const struct policy *policy)
{
    AUTO_JSON *servers = json_array();
    for (size_t i = 0; i < policy->mcp_entry_count; i++) {
        const struct mcp_entry *entry = &policy->mcp_entries[i];
        const struct secret_use *use = entry->secret ? policy_secret(policy, entry->secret) : NULL;
        json_t *server = json_pack("{ss ss? sn sn sn sn sn sn sn}", "name", entry->name, "url",
                                   entry->url, "header", "credential", "command", "program",
                                   "arguments", "variables", "environment");
        if (json_array_append_new(servers, server) < 0 ||
            (use && add_secret_fields(server, use, box) < 0) ||
            (!entry->url && add_command_fields(server, entry, policy) < 0))
            return NULL;
    }
    return json_incref(servers);
}

bool template_has_servers(const char *text)
{
    return text && strstr(text, SERVER_VARIABLE);
}

/* Appends VALUE as JSON, less TRIM characters at each end. A string or a list of strings is then
 * valid TOML too, which differs only in that DEL must be escaped. */
static void add_json(struct buf *out, const json_t *value, size_t trim)
{
    AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY);
    if (!text)
        out->failed = -ENOMEM;
    for (size_t i = trim, end = text ? strlen(text) - trim : 0; i < end; i++)
        if (text[i] == '\x7f')
            buf_add_text(out, "\\u007f");
        else
            buf_add(out, text + i, 1);
}

/* Appends the account's id as JSON, or null. Fetching the secret will report any vault error. */
static void add_account(const struct state *state, const char *secret, struct buf *out)
{
    AUTO_BUF struct buf account = { 0 };
    bool known = vault_account(state, secret, &account, NULL) == 0 && account.len > 0;
    AUTO_JSON *value = json_lossy(known ? account.data : NULL);
    add_json(out, value, 0);
}

static bool add_variable(const struct template_values *values, const char *name, struct buf *out)
{
    const char *whole = text_after(name, "placeholder."), *tail = text_after(name, "tail.");
    if (whole || tail) {
        struct placeholder placeholder = box_placeholder(values->box, whole ? whole : tail);
        size_t skipped = tail ? strlen(placeholder.text) - PLACEHOLDER_TAIL : 0;
        buf_add_text(out, placeholder.text + skipped);
    } else if (text_after(name, "account.")) {
        add_account(values->state, text_after(name, "account."), out);
    } else if (text_equal(name, "workspace")) {
        AUTO_JSON *path = json_lossy(box_inner_path(values->box));
        add_json(out, path, 1);
    } else if (text_equal(name, "briefing")) {
        buf_add_text(out, template_briefing);
    } else {
        return false;
    }
    return true;
}

/* Appends nothing if LINE names a field that is null in SERVER. An unknown ${...} is left as it is,
 * because the agent itself may expand it. */
static int expand_line(const struct template_values *values, const json_t *server, const char *line,
                       struct buf *out)
{
    AUTO_BUF struct buf text = { 0 };
    while (*line) {
        const char *end = text_after(line, "${") ? strchr(line, '}') : NULL;
        AUTO_FREE char *name = end ? strndup(line + 2, (size_t)(end - line) - 2) : NULL;
        if (end && !name)
            return -ENOMEM;
        const json_t *field = name ? json_object_get(server, text_after(name, "mcp.")) : NULL;
        if (json_is_null(field))
            return 0;
        if (field)
            add_json(&text, field, 0);
        if (field || (name && add_variable(values, name, &text)))
            line = end + 1;
        else
            buf_add(&text, line++, 1);
    }
    TRY(text.failed);
    return buf_add_text(out, buf_text(&text));
}

int template_expand(const struct template_values *values, const char *text, struct buf *out)
{
    for (size_t len; text && *text; text += len + (text[len] == '\n')) {
        len = strcspn(text, "\n");
        bool repeats = memmem(text, len, SERVER_VARIABLE, strlen(SERVER_VARIABLE));
        AUTO_FREE char *line =
            text_format("%.*s%s", (int)len, text, repeats || text[len] ? "\n" : "");
        if (!line)
            return -ENOMEM;
        for (size_t i = 0; i < (repeats ? json_array_size(values->servers) : 1); i++)
            TRY(expand_line(values, repeats ? json_array_get(values->servers, i) : NULL, line,
                            out));
    }
    return 0;
}
