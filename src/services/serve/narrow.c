#include "services/serve/narrow.h"

#include "lib/base/json_fields.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/policy/merge.h"

static const struct field restriction_fields[] = {
    { "network", FIELD_FLAG },
    { "deny", FIELD_TEXTS },
    { "limits", FIELD_OBJECT },
    { 0 },
};

static const struct field limit_fields[] = {
    { "time", FIELD_TEXT },  { "memory", FIELD_TEXT },
    { "disk", FIELD_TEXT },  { "pids", FIELD_COUNT },
    { "cpus", FIELD_COUNT }, { "tokens", FIELD_TEXT },
    { "cost", FIELD_TEXT },  { 0 },
};

static const struct {
    const char *name;
    int (*parse)(const char *text, uint64_t *value);
    const char *example;
} limit_kinds[] = {
    { "time", parse_duration, "30m" }, { "memory", parse_size, "2G" },
    { "disk", parse_size, "10G" },     { "pids", parse_tokens, "256" },
    { "tokens", parse_tokens, "2M" },  { "cost", parse_dollars, "0.25" },
    { "cpus", parse_tokens, "2" },
};

static int write_as_text(json_t *limits, const char *name, struct error *err)
{
    const json_t *value = json_object_get(limits, name);
    if (json_is_number(value) &&
        json_object_set_new(limits, name, json_sprintf("%.15g", json_number_value(value))) < 0)
        return fail_memory(err);
    return 0;
}

static int lower_limits(struct policy *policy, json_t *limits, struct strlist *options,
                        struct error *err)
{
    /* A budget may be a number or a string. */
    TRY(write_as_text(limits, "tokens", err));
    TRY(write_as_text(limits, "cost", err));
    TRY(fields_check(limits, limit_fields, err));
    TRY(write_as_text(limits, "pids", err));
    TRY(write_as_text(limits, "cpus", err));
    for (size_t i = 0; i < COUNT(limit_kinds); i++) {
        const char *name = limit_kinds[i].name, *text = json_text_at(limits, name);
        uint64_t wanted = 0;
        if (!text)
            continue;
        if (limit_kinds[i].parse(text, &wanted) < 0)
            return fail(err, -EINVAL, "'%s' is written like %s", name, limit_kinds[i].example);
        if (wanted == 0)
            return fail(err, -EINVAL, "the limit on %s must be more than 0", name);
        if (wanted > *limit_named(&policy->limits, name))
            return fail(err, -EPERM, "a client can lower the server's limit on %s, not raise it",
                        name);
        if (strlist_addf(options, "--%s=%s", name, text) < 0)
            return fail_memory(err);
    }
    bool has_budget = json_object_get(limits, "tokens") || json_object_get(limits, "cost");
    return has_budget ? policy_check_counts_tokens(policy, "a limit on tokens or cost", err) : 0;
}

/* A merge cannot remove a rule, but a deny rule beats every other action and every approval, and
 * closes a service that leads to its host. */
static int deny(json_t *rules, const char *host, uint16_t port, struct error *err)
{
    json_t *rule = json_pack("{s:s, s:o*, s:s}", "host", host, "port",
                             port == ANY_PORT ? NULL : json_integer(port), "action", "deny");
    return json_array_append_new(rules, rule) < 0 ? fail_memory(err) : 0;
}

/* A client knows a service only by its port on the box's loopback, not by where it leads. */
static int deny_services(const struct network_policy *network, const struct rule *denied,
                         json_t *rules, struct error *err)
{
    for (size_t i = 0; i < network->service_count; i++) {
        const struct service *service = &network->services[i];
        if (rule_covers(denied, "localhost", service->box_port) ||
            rule_covers(denied, "127.0.0.1", service->box_port))
            TRY(deny(rules, service->dial.host, service->dial.port, err));
    }
    return 0;
}

static int deny_named(const struct network_policy *network, const json_t *authorities,
                      json_t *rules, struct error *err)
{
    for (size_t i = 0; i < json_array_size(authorities); i++) {
        const char *text = json_string_value(json_array_get(authorities, i));
        AUTO(rule_free) struct rule rule = { 0 };
        if (rule_from_authority(text, &rule, err) < 0)
            return fail_within(err, "deny");
        /* rule_from_authority gives 443 where no port was written. */
        if (rule.port == HTTPS_PORT && !text_ends_with(text, ":443"))
            rule.port = ANY_PORT;
        TRY(deny(rules, rule.host, rule.port, err));
        TRY(deny_services(network, &rule, rules, err));
    }
    return 0;
}

int narrow_policy(const struct serve_config *config, const char *workspace, json_t *restrictions,
                  json_t **file, struct strlist *options, struct error *err)
{
    AUTO(policy_free) struct policy policy = { 0 };
    AUTO_JSON *rules = json_array();
    if (fields_check(restrictions, restriction_fields, err) < 0)
        return fail_within(err, "a client can only narrow the policy");
    TRY(serve_config_policy(config, workspace, &policy, err));
    TRY(lower_limits(&policy, json_object_get(restrictions, "limits"), options, err));
    TRY(deny_named(&policy.network, json_object_get(restrictions, "deny"), rules, err));
    if (json_is_false(json_object_get(restrictions, "network")))
        TRY(deny(rules, ANY_HOST, ANY_PORT, err));
    *file = json_pack("{s:{s:O}}", "network", "rules", rules);
    return 0;
}
