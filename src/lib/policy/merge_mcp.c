/* Reads the servers under `mcp`. merge_file.c adds their rules. */
#include "lib/policy/host.h"
#include "lib/policy/merge_internal.h"
#include "lib/policy/target.h"

#define IN_ENTRY(member) offsetof(struct mcp_entry, member)
#define HTTP_PORT 80
/* Names and URLs are written into agents' JSON and TOML settings, so neither may need escapes. */
#define SERVER_NAME_CHARACTERS LETTERS_AND_DIGITS "-_"
#define URL_CHARACTERS LETTERS_AND_DIGITS "-._~:/?[]@!$&'()*+,;=%"

/* The messages leave out the URL, which may hold a credential. */
static int split_url(struct mcp_entry *server, struct error *err)
{
    const char *secure = text_after(server->url, "https://");
    const char *host = secure ?: text_after(server->url, "http://");
    if (!host || host[strspn(host, URL_CHARACTERS)])
        return fail(err, -EINVAL,
                    "write the url as https://HOST[:PORT]/PATH or http://..., with no space, "
                    "double quote, brace, backslash or #");
    const char *rest = host + strcspn(host, "/?");
    if (memchr(host, '@', (size_t)(rest - host)))
        return fail(err, -EINVAL, "the url may have no user or password; use `secret` for a token");
    struct authority authority;
    TRY(authority_parse(host, (size_t)(rest - host), &authority, err));
    server->place.host = strdup(authority.host);
    server->place.port = authority.port ?: secure ? HTTPS_PORT : HTTP_PORT;
    server->path = rest[0] == '/' ? strndup(rest, strcspn(rest, "?")) : strdup("/");
    if (!server->place.host || !server->path)
        return fail_memory(err);
    if (strchr(server->path, '*') || strlen(server->path) > PATTERN_MAX)
        return fail(err, -EINVAL, "the url names one path, of up to %d bytes; write %%2A for a *",
                    PATTERN_MAX);
    return target_check(server->path, err);
}

static int read_url(struct merge *merge, const struct node *node, void *field)
{
    struct mcp_entry *server = field;
    mcp_entry_clear_url(server);
    TRY(read_text(merge, node, as_written, &server->url));
    return split_url(server, merge->err) < 0 ? node_prefix_error(node, merge->err) : 0;
}

static int read_tool_filter(struct merge *merge, const struct node *node, void *field)
{
    static const struct key keys[] = {
        { "allow", offsetof(struct name_filter, allow), .each = as_name_pattern },
        { "ask", offsetof(struct name_filter, ask), .each = as_name_pattern },
        { 0 },
    };
    if (node->kind != NODE_MAP)
        return fail_at(node, merge->err, "write tools: {allow: [NAME, ...], ask: [NAME, ...]}");
    return merge_keys(merge, node, keys, field);
}

static int read_tools(struct merge *merge, const struct node *node, void *field)
{
    return read_filters(merge, node, read_tool_filter, field);
}

int read_mcp_entry(struct merge *merge, const struct node *entry, void *field)
{
    static const struct key keys[] = {
        { "url", 0, read_url },
        { "command", IN_ENTRY(command), read_command },
        { "secret", IN_ENTRY(secret), .text = as_name },
        { "tools", IN_ENTRY(tools), read_tools, .restricts = true },
        { 0 },
    };
    size_t len = strspn(entry->key, SERVER_NAME_CHARACTERS);
    if (len == 0 || len > NAME_LENGTH_MAX || entry->key[len])
        return fail_at(entry, merge->err,
                       "'%.80s' cannot name a server; use up to %d letters, digits, '-' and '_'",
                       entry->key, NAME_LENGTH_MAX);
    if (entry->kind != NODE_MAP && !node_is_empty(entry))
        return fail_at(entry, merge->err, "write %s: {url: URL}, or %s: {command: [PROGRAM, ...]}",
                       entry->key, entry->key);
    struct policy *policy = merge->policy;
    struct mcp_entry *server = policy_mcp_entry(policy, entry->key);
    bool replaces = !server || !node_is_empty(node_get(entry, "url")) ||
                    !node_is_empty(node_get(entry, "command"));
    if (!server) {
        server = ARRAY_APPEND(policy->mcp_entries, policy->mcp_entry_count);
        if (!server || !(server->name = strdup(entry->key)))
            return fail_memory(merge->err);
    }
    /* A secret does not follow the name to another server, but the filters do. */
    if (replaces) {
        mcp_entry_clear_url(server);
        free(take_ptr(&server->secret));
        strlist_free(&server->command);
    }
    if (replaces || node_get(entry, "secret"))
        TRY(merge_set_origin(merge, entry, ""));
    merge->has_own_origin = true;
    return merge_keys(merge, entry, keys, server);
}

int mcp_entry_check(const struct policy *policy, const struct mcp_entry *server, struct error *err)
{
    const char *origin = policy_origin(policy, "mcp.%s", server->name);
    if (server->url ? server->command.count > 0 : server->command.count == 0)
        return fail(err, -EINVAL,
                    "%s: the MCP server '%s' needs either a url, or a command that runs in the box",
                    origin, server->name);
    if (server->secret && !(server->url && text_after(server->url, "https://")))
        return fail(err, -EINVAL,
                    "%s: the MCP server '%s' can have a secret only with an https url; give it "
                    "one, or remove the secret",
                    origin, server->name);
    if (server->tools.count > 0 && !server->url)
        return fail(err, -EINVAL,
                    "%s: the MCP server '%s' runs in the box (%s), where Cordon cannot see its "
                    "calls; remove its `tools`, or give it a url",
                    server->tools.items[0].origin, server->name, origin);
    return 0;
}
