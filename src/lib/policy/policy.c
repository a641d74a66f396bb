#include "lib/policy/policy.h"

#include "lib/policy/host.h"
#include "lib/policy/merge_internal.h"

#include <stdarg.h>

#define DEFAULT_APPROVAL_TIMEOUT_MS (2 * 60 * 1000)
#define DEFAULT_CHECKPOINT_MS (2 * 60 * 1000)

const char *const rule_action_names[] = { "allow", "ask", "deny", NULL };
const char *const rule_role_names[] = { "none", "source", "action", NULL };
const char *const limit_names[] = {
    "time", "memory", "pids", "disk", "requests", "upload", "tokens", "cost", "cpus", NULL,
};

uint64_t *limit_named(struct limits *limits, const char *key)
{
    uint64_t *const fields[] = { &limits->time_ms, &limits->memory,   &limits->pids,
                                 &limits->disk,    &limits->requests, &limits->upload,
                                 &limits->tokens,  &limits->cost,     &limits->cpus };
    for (size_t i = 0; key && i < COUNT(fields); i++)
        if (text_equal(limit_names[i], key))
            return fields[i];
    return NULL;
}

int policy_init(struct policy *policy, struct error *err)
{
    *policy = (struct policy){
        .tier = strdup("gvisor"),
        .network.unlisted = ACTION_DENY,
        .limits = { UNLIMITED, UNLIMITED, DEFAULT_PIDS, UNLIMITED, UNLIMITED, UNLIMITED, UNLIMITED,
                    UNLIMITED, UNLIMITED },
        .checkpoint_ms = DEFAULT_CHECKPOINT_MS,
        .approval_timeout_ms = DEFAULT_APPROVAL_TIMEOUT_MS,
        .origins = json_object(),
    };
    for (int i = 0; tool_class_names[i]; i++) {
        enum rule_action action = i == TOOL_SEARCH || i == TOOL_CODE ? ACTION_ALLOW : ACTION_DENY;
        if (strmap_set(&policy->models.tools, tool_class_names[i], rule_action_names[action]) < 0)
            return fail_memory(err);
    }
    return policy->tier && policy->origins ? 0 : fail_memory(err);
}

void rule_free(struct rule *rule)
{
    free(rule->host);
    strlist_free(&rule->methods);
    strlist_free(&rule->paths);
    free(rule->secret);
    free(rule->origin);
    *rule = (struct rule){ 0 };
}

static void network_free(struct network_policy *network)
{
    for (size_t i = 0; i < network->rule_count; i++)
        rule_free(&network->rules[i]);
    for (size_t i = 0; i < network->host_count; i++) {
        free(network->hosts[i].name);
        free(network->hosts[i].dial.host);
    }
    for (size_t i = 0; i < network->service_count; i++)
        free(network->services[i].dial.host);
    free(network->rules);
    free(network->hosts);
    free(network->services);
    free(network->proxy);
    strlist_free(&network->ca);
}

static void agent_free(struct agent_setup *agent)
{
    for (size_t i = 0; i < agent->home_count; i++) {
        free(agent->home[i].path);
        strlist_free(&agent->home[i].keep);
        free(agent->home[i].text);
    }
    free(agent->home);
    strmap_free(&agent->programs);
    strlist_free(&agent->resume);
    strlist_free(&agent->resume_message);
    strlist_free(&agent->resume_headless);
}

static void system_free(struct system_policy *system)
{
    free(system->image);
    strlist_free(&system->setup.run);
    strlist_free(&system->setup.files);
    strlist_free(&system->setup.extends);
    network_free(&system->setup.network);
}

void policy_free(struct policy *policy)
{
    struct strlist *lists[] = { &policy->command, &policy->read,   &policy->hide,
                                &policy->show,    &policy->copy,   &policy->env_pass,
                                &policy->notify,  &policy->publish };
    for (size_t i = 0; i < COUNT(lists); i++)
        strlist_free(lists[i]);
    for (size_t i = 0; i < policy->secret_count; i++) {
        free(policy->secrets[i].name);
        free(policy->secrets[i].env);
        free(policy->secrets[i].header);
    }
    free(policy->secrets);
    free(policy->tier);
    strmap_free(&policy->env_set);
    strmap_free(&policy->engines);
    network_free(&policy->network);
    policy_free_models(policy);
    agent_free(&policy->agent);
    system_free(&policy->system);
    json_decref(policy->origins);
    *policy = (struct policy){ 0 };
}

const struct secret_use *policy_secret(const struct policy *policy, const char *name)
{
    for (size_t i = 0; i < policy->secret_count; i++)
        if (text_equal(policy->secrets[i].name, name))
            return &policy->secrets[i];
    return NULL;
}

struct secret_use *policy_use_secret(struct policy *policy, const char *name)
{
    struct secret_use *secret = (struct secret_use *)policy_secret(policy, name);
    if (secret)
        return secret;
    AUTO_FREE char *copy = strdup(name);
    secret = copy ? ARRAY_APPEND(policy->secrets, policy->secret_count) : NULL;
    if (secret)
        secret->name = take_ptr(&copy);
    return secret;
}

const char *policy_origin(const struct policy *policy, const char *format, ...)
{
    char place[512];
    va_list args;
    va_start(args, format);
    vsnprintf(place, sizeof place, format, args);
    va_end(args);
    const char *origin = json_text_at(policy->origins, place);
    return origin ? origin : "default";
}

int policy_set_origin(struct policy *policy, const char *place, const char *origin,
                      struct error *err)
{
    if (json_object_set_new(policy->origins, place, json_lossy(origin)) < 0)
        return fail_memory(err);
    return 0;
}

bool rule_covers(const struct rule *rule, const char *host, uint16_t port)
{
    return (rule->port == port || rule->port == ANY_PORT) && host_matches(rule->host, host);
}

/* SSH has no methods or paths, so an all-ports rule about those does not forbid an SSH tunnel. */
bool rule_inspects_port(const struct rule *rule, uint16_t port)
{
    return rule_inspects(rule) &&
           (rule->port == port || (rule->port == ANY_PORT && port != SSH_PORT));
}

bool rule_same_verdict(const struct rule *one, const struct rule *other)
{
    return text_equal(one->host, other->host) && one->port == other->port &&
           one->action == other->action && one->role == other->role &&
           one->is_fallback == other->is_fallback &&
           strlist_equal(&one->methods, &other->methods) &&
           strlist_equal(&one->paths, &other->paths);
}

bool rule_equal(const struct rule *one, const struct rule *other)
{
    return rule_same_verdict(one, other) && one->tunnel == other->tunnel &&
           one->is_private == other->is_private && one->only_narrows == other->only_narrows &&
           one->protocol == other->protocol &&
           text_equal(one->secret ? one->secret : "", other->secret ? other->secret : "");
}

static bool tunnel_bypasses(const struct rule *tunnel, const struct rule *other)
{
    return tunnel->tunnel && rule_inspects_port(other, tunnel->port) &&
           (host_matches(tunnel->host, other->host) || host_matches(other->host, tunnel->host));
}

static int check_tunnels(const struct network_policy *network, const struct rule *rule,
                         struct error *err)
{
    if (tunnel_bypasses(rule, rule))
        return fail(err, -EINVAL,
                    "a tunnel's bytes pass unread, so it cannot have methods, paths, a secret or a "
                    "protocol; remove them, or the tunnel");
    for (size_t i = 0; i < network->rule_count; i++) {
        const struct rule *other = &network->rules[i];
        if (tunnel_bypasses(rule, other) || tunnel_bypasses(other, rule))
            return fail(err, -EINVAL,
                        "the rule for %s overlaps the one for %s (%s), and a tunnel would carry "
                        "requests past the other's methods, paths, secret or protocol; %s",
                        rule->host, other->host, other->origin,
                        rule->port == other->port ? "remove one" : "give the deny rule a port");
    }
    return 0;
}

int policy_append_rule(struct policy *policy, struct rule *rule, struct error *err)
{
    struct network_policy *network = &policy->network;
    TRY(check_tunnels(network, rule, err));
    size_t duplicate = 0;
    while (duplicate < network->rule_count && !rule_equal(&network->rules[duplicate], rule))
        duplicate++;
    if (duplicate < network->rule_count) {
        rule_free(&network->rules[duplicate]);
        memmove(&network->rules[duplicate], &network->rules[duplicate + 1],
                (network->rule_count - duplicate - 1) * sizeof *rule);
    } else if (!ARRAY_APPEND(network->rules, network->rule_count)) {
        return fail_memory(err);
    }
    network->rules[network->rule_count - 1] = *rule;
    *rule = (struct rule){ 0 };
    return 0;
}

/* The rule goes through a document, so that it is checked and normalised like a rule in a file. */
int policy_merge_rule(struct policy *policy, const struct rule *rule, struct error *err)
{
    AUTO_JSON *json = json_pack("{s{s[o]}}", "network", "rules", rule_to_json(rule));
    if (!json)
        return fail_memory(err);
    AUTO_NODE struct node document = { 0 };
    TRY(node_from_json(json, rule->origin ? rule->origin : "a grant", &document, err));
    return merge_document(&(struct merge){ policy, &(struct source){ MAY_NAME_ORIGINS }, "", err },
                          &document);
}

int policy_add_rule(struct policy *policy, const struct rule *rule, struct error *err)
{
    TRY(policy_merge_rule(policy, rule, err));
    const char *secret = policy->network.rules[policy->network.rule_count - 1].secret;
    return !secret || policy_use_secret(policy, secret) ? 0 : fail_memory(err);
}

size_t policy_drop_rules(struct policy *policy,
                         bool (*drops)(const struct rule *rule, const void *context),
                         const void *context)
{
    struct network_policy *network = &policy->network;
    size_t before = network->rule_count;
    network->rule_count = 0;
    for (size_t i = 0; i < before; i++) {
        if (drops(&network->rules[i], context))
            rule_free(&network->rules[i]);
        else
            network->rules[network->rule_count++] = network->rules[i];
    }
    return before - network->rule_count;
}

static int check_rule_secret(const struct policy *policy, const struct rule *rule,
                             struct error *err)
{
    if (!rule->secret || policy_secret(policy, rule->secret))
        return 0;
    struct suggestion suggestion = { .typed = rule->secret };
    for (size_t i = 0; i < policy->secret_count; i++)
        suggestion_consider(&suggestion, policy->secrets[i].name);
    if (suggestion.best)
        return fail(err, -EINVAL, "%s: `secrets` does not list '%s'; did you mean '%s'?",
                    rule->origin, rule->secret, suggestion.best);
    return fail(err, -EINVAL,
                "%s: `secrets` does not list '%s'; add secrets: {%s: {env: VARIABLE}}",
                rule->origin, rule->secret, rule->secret);
}

/* The origin of any other setting for the variable of the secret at INDEX, or NULL. */
static const char *conflicting_origin(const struct policy *policy, size_t index)
{
    const char *variable = policy->secrets[index].env;
    for (size_t i = 0; i < index; i++)
        if (policy->secrets[i].env && text_equal(policy->secrets[i].env, variable))
            return policy_origin(policy, "secrets.%s", policy->secrets[i].name);
    for (size_t i = 0; i < policy->env_pass.count; i++)
        if (text_equal(policy->env_pass.items[i], variable))
            return policy_origin(policy, "env.pass.%zu", i);
    return strmap_get(&policy->env_set, variable) ? policy_origin(policy, "env.set.%s", variable)
                                                  : NULL;
}

int policy_check(const struct policy *policy, struct error *err)
{
    for (size_t i = 0; i < policy->mcp_entry_count; i++)
        TRY(mcp_entry_check(policy, &policy->mcp_entries[i], err));
    for (size_t i = 0; i < policy->network.rule_count; i++)
        TRY(check_rule_secret(policy, &policy->network.rules[i], err));
    for (size_t i = 0; i < policy->system.setup.network.rule_count; i++)
        TRY(check_rule_secret(policy, &policy->system.setup.network.rules[i], err));
    for (size_t i = 0; i < policy->secret_count; i++) {
        const struct secret_use *secret = &policy->secrets[i];
        const char *conflict = secret->env ? conflicting_origin(policy, i) : NULL;
        if (conflict)
            return fail(err, -EINVAL,
                        "%s: %s also holds the placeholder of the secret '%s' (%s); remove one",
                        conflict, secret->env, secret->name,
                        policy_origin(policy, "secrets.%s", secret->name));
    }
    return 0;
}

const struct endpoint *network_mapping(const struct network_policy *network, const char *host)
{
    for (size_t i = 0; i < network->host_count; i++)
        if (text_equal(network->hosts[i].name, host))
            return &network->hosts[i].dial;
    return NULL;
}
