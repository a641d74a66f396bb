/* What a merged policy must satisfy on this host, for this workspace. */
#include "host/config/policy_sources.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/address.h"
#include "lib/policy/host.h"
#include "lib/policy/narrow.h"

#include <ctype.h>

static int check_program(const char *path, const char *origin, const char *workspace,
                         struct error *err)
{
    if (path[0] != '/' || !file_passes_through(path, workspace))
        return 0;
    return fail(
        err, -EPERM,
        "%s: %s lies in the workspace, where a box's work could replace it; keep the host's "
        "programs outside %s",
        origin, path, workspace);
}

/* A pin covers a file's text, not the links beside it, which a pull or an apply may change. */
static int check_read_path(const struct policy *policy, size_t index, const char *workspace,
                           struct error *err)
{
    const char *path = policy->read.items[index];
    const char *inside = path_within(path, workspace);
    bool starts_upward = inside && path_within(inside, "..");
    AUTO_FREE char *real = inside && !starts_upward ? realpath(path, NULL) : NULL;
    if (!real || path_within(real, workspace))
        return 0;
    return fail(err, -EPERM,
                "%s: %s leads out of the workspace, whose links are not to be trusted; write %s if "
                "that is what you mean to lend",
                policy_origin(policy, "files.read.%zu", index), path, real);
}

static int check_against_workspace(const struct policy *policy, const char *workspace,
                                   struct error *err)
{
    const struct strmap *engines = &policy->engines;
    for (size_t i = 0; i < engines->keys.count; i++)
        TRY(check_program(engines->values.items[i],
                          policy_origin(policy, "engines.%s", engines->keys.items[i]), workspace,
                          err));
    /* The arguments are checked too: one of them may be the script that an interpreter runs. */
    for (size_t i = 0; i < policy->notify.count; i++)
        TRY(check_program(policy->notify.items[i], policy_origin(policy, "approvals.notify"),
                          workspace, err));
    for (size_t i = 0; i < policy->read.count; i++)
        TRY(check_read_path(policy, i, workspace, err));
    return 0;
}

/* Each path is checked again when the box starts and opens it. Only then must the path exist. */
static int check_shareable(const struct state *state, const struct policy *policy,
                           struct error *err)
{
    for (size_t i = 0; i < policy->read.count; i++) {
        AUTO_FREE char *real = NULL;
        AUTO_CLOSE int fd =
            state_open_shareable(state, policy->read.items[i], "read path", &real, err);
        if (fd == -EPERM)
            return fail_within(err, "%s", policy_origin(policy, "files.read.%zu", i));
    }
    return 0;
}

/* The part of the absolute PATTERN after the workspace, or NULL. Links are followed. */
static const char *within_workspace(const char *pattern, const char *workspace)
{
    for (const char *slash = pattern; (slash = strchr(slash + 1, '/')) && slash[1];) {
        AUTO_FREE char *folder = strndup(pattern, (size_t)(slash - pattern));
        AUTO_FREE char *real = folder ? realpath(folder, NULL) : NULL;
        if (!real || text_equal(real, workspace))
            return real ? slash : NULL;
    }
    return NULL;
}

/* An absolute path would match nothing as a pattern, so add its form relative to the workspace. */
static int hide_absolute_paths(struct policy *policy, const char *workspace, struct error *err)
{
    for (size_t i = 0, count = policy->hide.count; i < count; i++) {
        const char *pattern = policy->hide.items[i];
        const char *inner = pattern[0] == '/' ? within_workspace(pattern, workspace) : NULL;
        if (inner && !strlist_has(&policy->hide, inner))
            TRY(policy_add_hidden(policy, inner, policy_origin(policy, "files.hide.%zu", i), err));
    }
    return 0;
}

/* Not the provider's usual variable: that may decide how the box's agent signs in. */
static char *placeholder_variable(const char *secret)
{
    char *name = text_format("CORDON_PLACEHOLDER_%s", secret);
    for (char *at = name; at && *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)toupper(*at) : '_';
    return name;
}

/* A rule with a protocol need not have its secret listed. But a name that is
 * close to a listed one is left for policy_check to refuse as a typo. */
static int list_protocols_secrets(struct policy *policy, struct error *err)
{
    size_t listed = policy->secret_count;
    for (size_t i = 0; i < policy->network.rule_count; i++) {
        const struct rule *rule = &policy->network.rules[i];
        if (!rule->secret || rule->protocol == PROTOCOL_NONE)
            continue;
        struct suggestion suggestion = { .typed = rule->secret };
        for (size_t j = 0; j < listed; j++)
            suggestion_consider(&suggestion, policy->secrets[j].name);
        if (suggestion.best || policy_secret(policy, rule->secret))
            continue;
        AUTO_FREE char *place = text_format("secrets.%s", rule->secret);
        struct secret_use *secret = place ? policy_use_secret(policy, rule->secret) : NULL;
        if (!secret || !(secret->env = placeholder_variable(rule->secret)))
            return fail_memory(err);
        TRY(policy_set_origin(policy, place, rule->origin, err));
    }
    return 0;
}

/* A box's requests to its own loopback do not pass the broker, even where a service leads on. */
static int check_readable(const char *host, const char *origin, const char *key, struct error *err)
{
    struct address address;
    if (!host_matches("localhost", host) && !host_matches("*.localhost", host) &&
        !(address_parse(host, &address) && address_classify(&address) == ADDRESS_LOOPBACK))
        return 0;
    return fail(err, -EINVAL,
                "%s: `%s` cannot take effect: %s is the box's own loopback, where Cordon reads "
                "nothing; for a server on this machine, use a name such as local.test, and add "
                "network: {hosts: {local.test: \"127.0.0.1:PORT\"}}",
                origin, key, host);
}

/* An MCP server with no `tools` has nothing to enforce, and may well run in the box. */
static int check_inspected_hosts(const struct policy *policy, struct error *err)
{
    for (size_t i = 0; i < policy->network.rule_count; i++) {
        const struct rule *rule = &policy->network.rules[i];
        if (rule->protocol != PROTOCOL_NONE && rule->protocol != PROTOCOL_MCP)
            TRY(check_readable(rule->host, rule->origin, "protocol", err));
    }
    for (size_t i = 0; i < policy->mcp_entry_count; i++) {
        const struct mcp_entry *server = &policy->mcp_entries[i];
        if (server->url && server->tools.count > 0)
            TRY(check_readable(server->place.host, server->tools.items[0].origin, "tools", err));
    }
    return 0;
}

int policy_finish(const struct state *state, struct policy *policy, const char *workspace,
                  struct error *err)
{
    TRY(hide_absolute_paths(policy, workspace, err));
    TRY(check_shareable(state, policy, err));
    /* `cordon why` may run in or above the home folder, which is never a box's workspace. */
    if (!path_within(state->home, workspace))
        TRY(check_against_workspace(policy, workspace, err));
    TRY(list_protocols_secrets(policy, err));
    TRY(check_inspected_hosts(policy, err));
    return policy_check(policy, err);
}
