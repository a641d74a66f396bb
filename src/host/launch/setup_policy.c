/* A set-up gets its own rules, and of the box's policy only what restricts or routes. */
#include "host/config/policy_files.h"
#include "host/launch/setup.h"
#include "lib/base/text.h"

/* Nobody is asked during a set-up, so a role's question is refused after this long. */
#define APPROVAL_TIMEOUT_MS 1000

/* For the same reason, a rule that asks refuses. */
static int add_refusal(struct policy *derived, const struct rule *rule, struct error *err)
{
    const struct rule refusal = { rule->host,
                                  rule->port,
                                  rule->methods,
                                  rule->paths,
                                  .action = ACTION_DENY,
                                  .origin = rule->origin };
    bool refuses = rule->action != ACTION_ALLOW && !rule->is_fallback;
    return refuses ? policy_add_rule(derived, &refusal, err) : 0;
}

static int copy_text(char **field, const char *text, struct error *err)
{
    if (!text)
        return 0;
    free(*field);
    return (*field = strdup(text)) ? 0 : fail_memory(err);
}

/* SECRETS says which variable gets the placeholder of the rule's secret. */
static int add_own_rule(struct policy *derived, const struct rule *rule,
                        const struct policy *secrets, struct error *err)
{
    if (rule->action != ACTION_ALLOW)
        return add_refusal(derived, rule, err);
    TRY(policy_add_rule(derived, rule, err));
    const struct secret_use *listed = rule->secret ? policy_secret(secrets, rule->secret) : NULL;
    if (!listed)
        return 0;
    struct secret_use *use = policy_use_secret(derived, listed->name);
    TRY(copy_text(&use->env, listed->env, err));
    return copy_text(&use->header, listed->header, err);
}

static int add_profile(const struct state *state, const char *name, struct policy *derived,
                       struct error *err)
{
    AUTO(policy_free) struct policy profile = { 0 };
    TRY(policy_init(&profile, err));
    TRY(builder_add_profile(&(struct policy_builder){ state, &profile, .err = err }, name,
                            MAY_CONFIGURE_HOST));
    for (size_t i = 0; i < profile.network.rule_count; i++)
        TRY(add_own_rule(derived, &profile.network.rules[i], &profile, err));
    const struct strmap *variables = &profile.env_set;
    for (size_t i = 0; i < variables->keys.count; i++)
        if (strmap_set(&derived->env_set, variables->keys.items[i], variables->values.items[i]) < 0)
            return fail_memory(err);
    return 0;
}

/* Where a rule was written does not count. */
static json_t *without_origins(json_t *rules)
{
    for (size_t i = 0; i < json_array_size(rules); i++)
        json_object_del(json_array_get(rules, i), "origin");
    return rules;
}

static int add_to_key(const struct policy *derived, crypto_generichash_state *key,
                      struct error *err)
{
    AUTO_JSON *whole = policy_to_json(derived);
    json_t *rules = without_origins(json_object_get(json_object_get(whole, "network"), "rules"));
    AUTO_JSON *own = json_pack("[O, O, O]", rules, json_object_get(whole, "secrets"),
                               json_object_get(whole, "env"));
    AUTO_BUF struct buf text = { 0 };
    if (!own || json_append_to(&text, own) < 0)
        return fail_memory(err);
    key_add(key, text.data);
    return 0;
}

static int start_from_routes(const struct policy *policy, struct policy *derived, struct error *err)
{
    AUTO_JSON *whole = policy_to_json(policy);
    json_t *network = json_object_get(whole, "network");
    const char *tier = text_equal(policy->tier, "process") ? "gvisor" : policy->tier;
    AUTO_JSON *json = json_pack(
        "{s:s, s:{s:b}, s:{s:O, s:O, s:O}, s:O, s:{s:{s:s}}}", "tier", tier, "system", "sudo", true,
        "network", "hosts", json_object_get(network, "hosts"), "ca", json_object_get(network, "ca"),
        "proxy", json_object_get(network, "proxy"), "engines", json_object_get(whole, "engines"),
        "env", "set", "DEBIAN_FRONTEND", "noninteractive");
    TRY(json ? policy_from_json(json, derived, err) : fail_memory(err));
    derived->approval_timeout_ms = APPROVAL_TIMEOUT_MS;
    return 0;
}

/* A flag's limit is meant for one box, and the result serves many. */
static int add_limits_of_files(const struct policy *policy, struct policy *derived,
                               struct error *err)
{
    struct limits limits = policy->limits;
    for (const char *const *name = limit_names; *name; name++) {
        char place[32];
        snprintf(place, sizeof place, "limits.%s", *name);
        const char *origin = policy_origin(policy, "%s", place);
        if (text_after(origin, "--"))
            continue;
        *limit_named(&derived->limits, *name) = *limit_named(&limits, *name);
        TRY(policy_set_origin(derived, place, origin, err));
    }
    return 0;
}

int setup_policy(const struct state *state, const struct policy *policy, struct policy *derived,
                 crypto_generichash_state *key, struct error *err)
{
    const struct system_setup *setup = &policy->system.setup;
    TRY(start_from_routes(policy, derived, err));
    for (size_t i = 0; i < setup->extends.count; i++)
        if (add_profile(state, setup->extends.items[i], derived, err) < 0)
            return fail_within(err, "%s", policy_origin(policy, "system.setup.extends.%zu", i));
    for (size_t i = 0; i < setup->network.rule_count; i++)
        TRY(add_own_rule(derived, &setup->network.rules[i], policy, err));
    TRY(add_to_key(derived, key, err));
    for (size_t i = 0; i < policy->network.rule_count; i++)
        TRY(add_refusal(derived, &policy->network.rules[i], err));
    return add_limits_of_files(policy, derived, err);
}

static json_t *describe_setup(const struct policy *policy)
{
    AUTO_JSON *whole = policy_to_json(policy);
    json_t *setup = json_object_get(json_object_get(whole, "system"), "setup");
    without_origins(json_object_get(json_object_get(setup, "network"), "rules"));
    return json_incref(setup);
}

bool setup_is_same(const struct policy *one, const struct policy *other)
{
    AUTO_JSON *first = describe_setup(one), *second = describe_setup(other);
    return json_equal(first, second);
}
