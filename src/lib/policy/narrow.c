#include "lib/policy/narrow.h"

#include "lib/base/text.h"

int policy_init_open(struct policy *policy, const struct policy *target, struct error *err)
{
    TRY(policy_init(policy, err));
    policy->limits.pids = UNLIMITED;
    policy->checkpoint_ms = 0;
    policy->system.sudo = policy->system.containers = true;
    policy->network.unlisted = ACTION_ASK;
    const struct strmap *tools = &target->models.tools;
    for (size_t i = 0; i < tools->keys.count; i++)
        if (strmap_set(&policy->models.tools, tools->keys.items[i], tools->values.items[i]) < 0)
            return fail_memory(err);
    return 0;
}

static bool has_verdict(const struct policy *policy, const struct rule *rule)
{
    for (size_t i = 0; i < policy->network.rule_count; i++)
        if (rule_same_verdict(&policy->network.rules[i], rule))
            return true;
    return false;
}

int policy_narrow_rules(struct policy *policy, const struct policy *from, struct error *err)
{
    for (size_t i = 0; i < from->network.rule_count; i++) {
        struct rule rule = from->network.rules[i];
        if (!rule_restricts(&rule) || has_verdict(policy, &rule))
            continue;
        rule.secret = NULL;
        rule.protocol = PROTOCOL_NONE;
        rule.tunnel = rule.is_private = false;
        rule.only_narrows = true;
        TRY(policy_add_rule(policy, &rule, err));
    }
    return policy_narrow_protocols(policy, from, err);
}

/* The last pattern that matches decides, so a pattern that an exception follows does not count. */
static bool is_in_force(const struct strlist *patterns, const char *pattern)
{
    for (size_t i = patterns->count; i-- > 0 && patterns->items[i][0] != '!';)
        if (text_equal(patterns->items[i], pattern))
            return true;
    return false;
}

int policy_add_hidden(struct policy *policy, const char *pattern, const char *origin,
                      struct error *err)
{
    if (is_in_force(&policy->hide, pattern))
        return 0;
    char place[48];
    snprintf(place, sizeof place, "files.hide.%zu", policy->hide.count);
    return strlist_add(&policy->hide, pattern) < 0 ? fail_memory(err)
                                                   : policy_set_origin(policy, place, origin, err);
}

int policy_narrow_files(struct policy *policy, const struct policy *from, struct error *err)
{
    for (size_t i = 0; i < from->hide.count; i++)
        if (from->hide.items[i][0] != '!')
            TRY(policy_add_hidden(policy, from->hide.items[i],
                                  policy_origin(from, "files.hide.%zu", i), err));
    for (size_t i = 0; i < from->show.count; i++)
        if (from->show.items[i][0] == '!')
            strlist_add(&policy->show, from->show.items[i]);
    return policy->show.failed ? fail_memory(err) : 0;
}

static int narrow_checkpoints(struct policy *policy, const struct policy *from, struct error *err)
{
    const char *origin = json_text_at(from->origins, "checkpoints.every");
    if (!origin || (from->checkpoint_ms ?: UNLIMITED) >= (policy->checkpoint_ms ?: UNLIMITED))
        return 0;
    policy->checkpoint_ms = from->checkpoint_ms;
    return policy_set_origin(policy, "checkpoints.every", origin, err);
}

static int narrow_switch(struct policy *policy, const struct policy *from, const char *place,
                         bool *is_on, struct error *err)
{
    if (!*is_on)
        return 0;
    *is_on = false;
    return policy_set_origin(policy, place, policy_origin(from, "%s", place), err);
}

static int narrow_system(struct policy *policy, const struct policy *from, struct error *err)
{
    struct system_policy *system = &policy->system;
    if (!from->system.sudo && json_text_at(from->origins, "system.sudo"))
        TRY(narrow_switch(policy, from, "system.sudo", &system->sudo, err));
    if (!from->system.containers && json_text_at(from->origins, "system.containers"))
        TRY(narrow_switch(policy, from, "system.containers", &system->containers, err));
    if (system->sudo || !system->containers)
        return 0;
    system->containers = false;
    return policy_set_origin(policy, "system.containers", policy_origin(policy, "system.sudo"),
                             err);
}

int policy_narrow_values(struct policy *policy, const struct policy *from, struct error *err)
{
    TRY(narrow_checkpoints(policy, from, err));
    TRY(narrow_system(policy, from, err));
    TRY(policy_narrow_models(policy, from, err));
    struct limits theirs = from->limits;
    for (const char *const *key = limit_names; *key; key++) {
        char place[32];
        snprintf(place, sizeof place, "limits.%s", *key);
        const char *origin = json_text_at(from->origins, place);
        uint64_t *limit = limit_named(&policy->limits, *key), lower = *limit_named(&theirs, *key);
        if (origin && lower < *limit) {
            *limit = lower;
            TRY(policy_set_origin(policy, place, origin, err));
        }
    }
    const char *origin = json_text_at(from->origins, "network.unlisted");
    if (!origin || from->network.unlisted <= policy->network.unlisted)
        return 0;
    policy->network.unlisted = from->network.unlisted;
    return policy_set_origin(policy, "network.unlisted", origin, err);
}

static size_t strength_of(const char *tier)
{
    static const char *const rising[] = { "process", "gvisor", "wasm" };
    size_t strength = 0;
    while (strength < COUNT(rising) && !text_equal(rising[strength], tier))
        strength++;
    return strength;
}

int policy_narrow_tier(struct policy *policy, const struct policy *from, struct error *err)
{
    const char *origin = json_text_at(from->origins, "tier");
    if (!origin || strength_of(from->tier) <= strength_of(policy->tier))
        return 0;
    free(policy->tier);
    policy->tier = strdup(from->tier);
    return policy->tier ? policy_set_origin(policy, "tier", origin, err) : fail_memory(err);
}
