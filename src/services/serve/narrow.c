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
    { "time", FIELD_TEXT },
    { "memory", FIELD_TEXT },
    { "disk", FIELD_TEXT },
    { "pids", FIELD_COUNT },
    { 0 },
};

static int lower(const char *name, uint64_t wanted, uint64_t limit, const char *unit,
                 struct strlist *options, struct error *err)
{
    if (wanted == 0)
        return fail(err, -EINVAL, "the limit on %s must be more than 0", name);
    if (wanted > limit)
        return fail(err, -EPERM, "a client can lower the server's limit on %s, not raise it", name);
    return strlist_addf(options, "--%s=%llu%s", name, (unsigned long long)wanted, unit) < 0
               ? fail_memory(err)
               : 0;
}

static int lower_limits(const struct limits *limits, json_t *restrictions, struct strlist *options,
                        struct error *err)
{
    const struct {
        const char *name;
        uint64_t limit;
        int (*parse)(const char *text, uint64_t *value);
        const char *unit, *example;
    } kinds[] = {
        { "time", limits->time_ms, parse_duration, "ms", "30m" },
        { "memory", limits->memory, parse_size, "", "2G" },
        { "disk", limits->disk, parse_size, "", "10G" },
    };
    TRY(fields_check(restrictions, limit_fields, err));
    for (size_t i = 0; i < COUNT(kinds); i++) {
        const char *text = json_text_at(restrictions, kinds[i].name);
        uint64_t wanted = 0;
        if (text && kinds[i].parse(text, &wanted) < 0)
            return fail(err, -EINVAL, "'%s' is written like %s", kinds[i].name, kinds[i].example);
        if (text)
            TRY(lower(kinds[i].name, wanted, kinds[i].limit, kinds[i].unit, options, err));
    }
    json_int_t pids = json_int_or(restrictions, "pids", -1);
    return pids < 0 ? 0 : lower("pids", (uint64_t)pids, limits->pids, "", options, err);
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
    TRY(lower_limits(&policy.limits, json_object_get(restrictions, "limits"), options, err));
    TRY(deny_named(&policy.network, json_object_get(restrictions, "deny"), rules, err));
    if (json_is_false(json_object_get(restrictions, "network")))
        TRY(deny(rules, ANY_HOST, ANY_PORT, err));
    *file = json_pack("{s:{s:O}}", "network", "rules", rules);
    return 0;
}
