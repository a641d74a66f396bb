#include "serve/narrow.h"

#include "base/units.h"
#include "policy/merge.h"
#include "serve/fields.h"
#include "store/grants.h"

static const struct field wish_fields[] = {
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

static int lower(const char *name, uint64_t wish, uint64_t limit, const char *unit,
                 struct strlist *options, struct error *err)
{
    if (wish == 0)
        return fail(err, -EINVAL, "the limit on %s must be more than 0", name);
    if (wish > limit)
        return fail(err, -EPERM, "a client can lower the server's limit on %s, not raise it", name);
    return strlist_addf(options, "--%s=%llu%s", name, (unsigned long long)wish, unit) < 0
               ? fail_memory(err)
               : 0;
}

static int lower_limits(const struct limits *limits, json_t *wishes, struct strlist *options,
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
    TRY(fields_check(wishes, limit_fields, err));
    for (size_t i = 0; i < COUNT(kinds); i++) {
        const char *text = json_text_at(wishes, kinds[i].name);
        uint64_t wish = 0;
        if (text && kinds[i].parse(text, &wish) < 0)
            return fail(err, -EINVAL, "'%s' is written like %s", kinds[i].name, kinds[i].example);
        if (text)
            TRY(lower(kinds[i].name, wish, kinds[i].limit, kinds[i].unit, options, err));
    }
    json_int_t pids = count_at(wishes, "pids", -1);
    return pids < 0 ? 0 : lower("pids", (uint64_t)pids, limits->pids, "", options, err);
}

static int deny(json_t *rules, const char *host, json_int_t port, struct error *err)
{
    json_t *rule = json_pack("{s:s, s:I, s:s}", "host", host, "port", port, "action", "deny");
    return json_array_append_new(rules, rule) < 0 ? fail_memory(err) : 0;
}

/* A merge cannot remove a rule, but deny beats every other action, and every approval. */
static int deny_all(const struct state *state, const char *workspace, const struct policy *policy,
                    json_t *rules, struct error *err)
{
    for (size_t i = 0; i < policy->network.rule_count; i++)
        TRY(deny(rules, policy->network.rules[i].host, policy->network.rules[i].port, err));
    AUTO_JSON *entries = NULL;
    TRY(workspace_grants_read(state, workspace, &entries, err));
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *grant = json_object_get(json_array_get(entries, i), "grant");
        if (json_text_at(grant, "host"))
            TRY(deny(rules, json_text_at(grant, "host"), count_at(grant, "port", HTTPS_PORT), err));
    }
    return 0;
}

static int deny_named(const json_t *authorities, json_t *rules, struct error *err)
{
    for (size_t i = 0; i < json_array_size(authorities); i++) {
        AUTO(rule_free) struct rule rule = { 0 };
        if (rule_from_authority(json_string_value(json_array_get(authorities, i)), &rule, err) < 0)
            return fail_within(err, "deny");
        TRY(deny(rules, rule.host, rule.port, err));
    }
    return 0;
}

int narrow_policy(const struct offer *offer, const char *workspace, json_t *wishes, json_t **file,
                  struct strlist *options, struct error *err)
{
    AUTO(policy_free) struct policy policy = { 0 };
    AUTO_JSON *rules = json_array();
    if (fields_check(wishes, wish_fields, err) < 0)
        return fail_within(err, "a client can only narrow the policy");
    TRY(offer_policy(offer, workspace, &policy, err));
    TRY(lower_limits(&policy.limits, json_object_get(wishes, "limits"), options, err));
    TRY(deny_named(json_object_get(wishes, "deny"), rules, err));
    bool offline = json_is_false(json_object_get(wishes, "network"));
    if (offline)
        TRY(deny_all(&offer->state, workspace ? workspace : offer->blank, &policy, rules, err));
    *file = json_pack("{s:{s:O, s:s*}}", "network", "rules", rules, "unlisted",
                      offline ? "deny" : NULL);
    return *file ? 0 : fail_memory(err);
}
