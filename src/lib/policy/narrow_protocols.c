/* Copies the protocols of rules. A host's first protocol only restricts it. But a second one makes
 * more paths known, and may have a request read in the wrong way, so it counts as a grant. */
#include "lib/base/text.h"
#include "lib/policy/host.h"
#include "lib/policy/narrow.h"

static bool share_a_host(const struct rule *one, const struct rule *other)
{
    return one->protocol != PROTOCOL_NONE && other->protocol != PROTOCOL_NONE &&
           (host_matches(one->host, other->host) || host_matches(other->host, one->host));
}

/* MCP's known paths are those of its rules. */
static bool reads_alike(const struct rule *one, const struct rule *other)
{
    return one->protocol == other->protocol &&
           (one->protocol != PROTOCOL_MCP || strlist_equal(&one->paths, &other->paths));
}

static int refuse(const struct rule *rule, const struct rule *other, struct error *err)
{
    return fail(err, -EINVAL,
                "%s: %s speaks %s already (%s), and a file that only restricts cannot add to "
                "that; trust the file, give the rule with --policy, or remove it",
                rule->origin, other->host, protocol_names[other->protocol], other->origin);
}

/* Gives 1 if one of POLICY's first COUNT rules binds as RULE does. An MCP server's rule does not
 * count, because a later source may replace it. */
static int is_bound(const struct policy *policy, size_t count, const struct rule *rule,
                    struct error *err)
{
    const struct rule *conflict = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct rule *other = &policy->network.rules[i];
        if (!share_a_host(rule, other) || rule_is_from_mcp(other, policy))
            continue;
        if (reads_alike(rule, other) && host_matches(other->host, rule->host))
            return 1;
        if (other->only_narrows && !reads_alike(rule, other))
            conflict = other;
    }
    return conflict ? refuse(rule, conflict, err) : 0;
}

int policy_narrow_protocols(struct policy *policy, const struct policy *from, struct error *err)
{
    size_t earlier = policy->network.rule_count;
    for (size_t i = 0; i < from->network.rule_count; i++) {
        const struct rule *rule = &from->network.rules[i];
        if (rule->protocol == PROTOCOL_NONE || rule_is_from_mcp(rule, from))
            continue;
        const struct rule binding = {
            .host = rule->host,
            .port = rule->port,
            .paths = rule->protocol == PROTOCOL_MCP ? rule->paths : (struct strlist){ 0 },
            .protocol = rule->protocol,
            .only_narrows = true,
            .origin = rule->origin,
        };
        int bound = is_bound(policy, earlier, &binding, err);
        TRY(bound ?: policy_add_rule(policy, &binding, err));
    }
    return 0;
}

/* Gives 1 if a rule that grants has a protocol for every host of RULE. */
static int gives_way(const struct policy *policy, const struct rule *rule, struct strlist *notes,
                     struct error *err)
{
    const struct rule *covering = NULL, *conflict = NULL;
    for (size_t i = 0; i < policy->network.rule_count; i++) {
        const struct rule *other = &policy->network.rules[i];
        if (other->only_narrows || !share_a_host(rule, other))
            continue;
        if (host_matches(other->host, rule->host) &&
            (!covering || other->protocol == rule->protocol))
            covering = other;
        if (!reads_alike(rule, other))
            conflict = other;
    }
    if (covering && covering->protocol != rule->protocol)
        strlist_addf(notes,
                     "%s: the protocol %s is left out: %s speaks %s already (%s), and a file that "
                     "only restricts cannot add to that",
                     rule->origin, protocol_names[rule->protocol], rule->host,
                     protocol_names[covering->protocol], covering->origin);
    return covering ? 1 : conflict ? refuse(rule, conflict, err) : 0;
}

static bool has_no_effect(const struct rule *rule, const void *unused)
{
    return rule->only_narrows && !rule_inspects(rule) && !rule_restricts(rule);
}

int policy_settle_protocols(struct policy *policy, struct strlist *notes, struct error *err)
{
    for (size_t i = 0; i < policy->network.rule_count; i++) {
        struct rule *rule = &policy->network.rules[i];
        int is_left_out = rule->only_narrows ? gives_way(policy, rule, notes, err) : 0;
        TRY(is_left_out);
        if (is_left_out)
            rule->protocol = PROTOCOL_NONE;
        if (is_left_out && !rule_restricts(rule) && !rule->secret)
            strlist_free(&rule->paths);
    }
    policy_drop_rules(policy, has_no_effect, NULL);
    return 0;
}
