/* Merges a policy that a person wrote. A stored policy needs none of these steps, so the monitor
 * and the broker do not link them. */
#include "lib/policy/merge_internal.h"

/* The rule borrows its strings. */
static struct rule rule_of(const struct policy *policy, struct mcp_entry *server)
{
    return (struct rule){
        .host = server->place.host,
        .port = server->place.port,
        .paths = { &server->path, 1 },
        .secret = server->secret,
        .protocol = PROTOCOL_MCP,
        .origin = (char *)policy_origin(policy, "mcp.%s", server->name),
    };
}

bool rule_is_from_mcp(const struct rule *rule, const void *context)
{
    const struct policy *policy = context;
    for (size_t i = 0; i < policy->mcp_entry_count; i++) {
        const struct rule own = rule_of(policy, &policy->mcp_entries[i]);
        if (own.host && rule_equal(rule, &own) && text_equal(rule->origin, own.origin))
            return true;
    }
    return false;
}

static bool has_rule(const struct policy *policy, const struct rule *rule)
{
    for (size_t i = 0; i < policy->network.rule_count; i++)
        if (rule_equal(&policy->network.rules[i], rule))
            return true;
    return false;
}

static int add_server_rules(struct policy *policy, struct error *err)
{
    for (size_t i = 0; i < policy->mcp_entry_count; i++) {
        const struct rule rule = rule_of(policy, &policy->mcp_entries[i]);
        if (rule.host && !has_rule(policy, &rule))
            TRY(policy_merge_rule(policy, &rule, err));
    }
    return 0;
}

/* Each alternative is merged into an empty policy, so its mistakes show even if it is not
 * chosen. */
static int check_alternatives(struct merge *merge, const struct node *node)
{
    if (node->kind != NODE_LIST)
        return fail_at(node, merge->err, "one_of must be a list of policies");
    for (size_t i = 0; i < node->count; i++) {
        const struct node *alternative = &node->items[i];
        if (node_get(alternative, "extends") || node_get(alternative, "one_of"))
            return fail_at(alternative, merge->err, "move extends and one_of to the top level");
        AUTO(policy_free) struct policy scratch = { 0 };
        TRY(policy_init(&scratch, merge->err));
        TRY(policy_merge(&scratch, alternative, merge->source, merge->err));
    }
    return 0;
}

static int check_switches(struct merge *merge, const struct node *system)
{
    const struct node *sudo = node_get(system, "sudo");
    const struct node *containers = node_get(system, "containers");
    bool has_sudo = true, has_containers = false;
    if (node_is_empty(sudo) || node_is_empty(containers))
        return 0;
    TRY(read_flag(merge, sudo, &has_sudo));
    TRY(read_flag(merge, containers, &has_containers));
    if (has_containers && !has_sudo)
        return fail_at(sudo, merge->err, "containers need sudo; remove one of the two keys");
    return 0;
}

int policy_merge(struct policy *policy, const struct node *document, const struct source *source,
                 struct error *err)
{
    struct merge merge = { policy, source, "", err, .checks = &restriction_checks };
    /* The document may replace any server, so the servers' rules are made again. */
    bool has_servers = !node_is_empty(node_get(document, "mcp"));
    if (has_servers)
        policy_drop_rules(policy, rule_is_from_mcp, policy);
    TRY(merge_document(&merge, document));
    TRY(check_switches(&merge, node_get(document, "system")));
    if (has_servers)
        TRY(add_server_rules(policy, err));
    const struct node *alternatives = node_get(document, "one_of");
    return node_is_empty(alternatives) ? 0 : check_alternatives(&merge, alternatives);
}
