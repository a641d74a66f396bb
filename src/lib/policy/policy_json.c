/* Converts a policy to and from its stored JSON form: the keys of a policy file, plus origins. */
#include "lib/base/units.h"
#include "lib/policy/host.h"
#include "lib/policy/merge_internal.h"

/* Like Jansson's own builders, these give NULL on failure and json_pack passes that on. */
static json_t *list_to_json(const struct strlist *list)
{
    AUTO_JSON *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        if (json_array_append_new(array, json_exact(list->items[i])) < 0)
            return NULL;
    return json_incref(array);
}

static json_t *map_to_json(const struct strmap *map)
{
    AUTO_JSON *object = json_object();
    for (size_t i = 0; i < map->keys.count; i++)
        if (json_object_set_new(object, map->keys.items[i], json_exact(map->values.items[i])) < 0)
            return NULL;
    return json_incref(object);
}

json_t *rule_to_json(const struct rule *rule)
{
    AUTO_JSON *json = json_pack(
        "{ss si so so ss* ss* ss ss* sb sb so}", "host", rule->host, "port", rule->port, "methods",
        list_to_json(&rule->methods), "paths", list_to_json(&rule->paths), "secret", rule->secret,
        "protocol", rule->protocol ? protocol_names[rule->protocol] : NULL, "action",
        rule_action_names[rule->action], "role", rule->role ? rule_role_names[rule->role] : NULL,
        "tunnel", rule->tunnel, "private", rule->is_private, "origin", json_lossy(rule->origin));
    if (rule->only_narrows && json_object_set_new(json, "only_narrows", json_true()) < 0)
        return NULL;
    if (rule->is_fallback && json_object_set_new(json, "fallback", json_true()) < 0)
        return NULL;
    if (rule->port == ANY_PORT)
        json_object_del(json, "port");
    if (rule->methods.count == 0)
        json_object_del(json, "methods");
    if (rule->paths.count == 0)
        json_object_del(json, "paths");
    return json_incref(json);
}

static json_t *endpoint_to_json(const struct endpoint *endpoint)
{
    return json_string(authority_format(endpoint->host, endpoint->port).text);
}

static json_t *rules_to_json(const struct network_policy *network)
{
    AUTO_JSON *rules = json_array();
    for (size_t i = 0; i < network->rule_count; i++)
        if (json_array_append_new(rules, rule_to_json(&network->rules[i])) < 0)
            return NULL;
    return json_incref(rules);
}

static json_t *system_to_json(const struct system_policy *system)
{
    const struct system_setup *setup = &system->setup;
    return json_pack(
        "{sb sb so s{so so so s{so}}}", "sudo", system->sudo, "containers", system->containers,
        "image", system->image ? json_exact(system->image) : json_null(), "setup", "run",
        list_to_json(&setup->run), "files", list_to_json(&setup->files), "extends",
        list_to_json(&setup->extends), "network", "rules", rules_to_json(&setup->network));
}

static json_t *network_to_json(const struct policy *policy)
{
    const struct network_policy *network = &policy->network;
    AUTO_JSON *rules = rules_to_json(network), *hosts = json_object(), *services = json_object();
    int failed = 0;
    for (size_t i = 0; i < network->host_count; i++)
        failed |= json_object_set_new(hosts, network->hosts[i].name,
                                      endpoint_to_json(&network->hosts[i].dial));
    for (size_t i = 0; i < network->service_count; i++) {
        char port[8];
        snprintf(port, sizeof port, "%u", network->services[i].box_port);
        failed |= json_object_set_new(services, port, endpoint_to_json(&network->services[i].dial));
    }
    if (failed)
        return NULL;
    return json_pack("{ss sO sO so ss? sO so}", "unlisted", rule_action_names[network->unlisted],
                     "rules", rules, "hosts", hosts, "ca", list_to_json(&network->ca), "proxy",
                     network->proxy, "services", services, "publish",
                     list_to_json(&policy->publish));
}

static json_t *secrets_to_json(const struct policy *policy)
{
    AUTO_JSON *secrets = json_object();
    for (size_t i = 0; i < policy->secret_count; i++) {
        const struct secret_use *secret = &policy->secrets[i];
        json_t *use = json_pack("{ss* ss*}", "env", secret->env, "header", secret->header);
        if (json_object_set_new(secrets, secret->name, use) < 0)
            return NULL;
    }
    return json_incref(secrets);
}

static json_t *count_to_json(uint64_t count)
{
    return count == UNLIMITED ? json_string("unlimited") : json_integer((json_int_t)count);
}

static json_t *size_to_json(uint64_t bytes)
{
    struct unit_text text = format_size(bytes);
    bool is_exact = bytes != UNLIMITED && !strchr(text.text, '.');
    return is_exact ? json_string(text.text) : count_to_json(bytes);
}

static json_t *time_to_json(uint64_t milliseconds)
{
    if (milliseconds == UNLIMITED)
        return count_to_json(UNLIMITED);
    return json_string(format_duration(milliseconds).text);
}

static json_t *dollars_to_json(double dollars)
{
    json_int_t whole = (json_int_t)dollars;
    return (double)whole < dollars ? json_real(dollars) : json_integer(whole);
}

static json_t *limits_to_json(const struct limits *limits)
{
    json_t *cost = limits->cost == UNLIMITED ? count_to_json(UNLIMITED)
                                             : dollars_to_json((double)limits->cost / MILLION);
    return json_pack("{so so so so so so so so so}", "time", time_to_json(limits->time_ms),
                     "memory", size_to_json(limits->memory), "pids", count_to_json(limits->pids),
                     "disk", size_to_json(limits->disk), "requests",
                     count_to_json(limits->requests), "upload", size_to_json(limits->upload),
                     "tokens", count_to_json(limits->tokens), "cost", cost, "cpus",
                     count_to_json(limits->cpus));
}

static json_t *model_filter_to_json(const struct name_filter *filter)
{
    return list_to_json(&filter->allow);
}

static json_t *tool_filter_to_json(const struct name_filter *filter)
{
    return json_pack("{so so}", "allow", list_to_json(&filter->allow), "ask",
                     list_to_json(&filter->ask));
}

/* Sets the last key of PLACE in OBJECT to the one filter, or to a list of several, and puts their
 * origins in ORIGINS. */
static int put_filters(json_t *object, const char *place, const struct name_filters *filters,
                       json_t *(*to_json)(const struct name_filter *filter), json_t *origins)
{
    AUTO_JSON *list = json_array();
    int failed = 0;
    json_object_del(origins, place);
    for (size_t i = 0; i < filters->count; i++) {
        AUTO_FREE char *item = text_format("%s.%zu", place, i);
        failed |= json_array_append_new(list, to_json(&filters->items[i]));
        failed |= json_object_set_new(origins, filters->count == 1 ? place : item,
                                      json_lossy(filters->items[i].origin));
    }
    json_t *value = filters->count == 1 ? json_array_get(list, 0) : list;
    return filters->count ? failed | json_object_set(object, strrchr(place, '.') + 1, value) : 0;
}

static json_t *models_to_json(const struct model_policy *models, json_t *origins)
{
    AUTO_JSON *json = json_object(), *prices = json_object();
    int failed = put_filters(json, "models.allow", &models->allow, model_filter_to_json, origins);
    for (size_t i = 0; i < models->price_count; i++) {
        const struct price *price = &models->prices[i];
        json_t *rates = json_pack("{so so so so}", "input", dollars_to_json(price->input), "output",
                                  dollars_to_json(price->output), "cache_read",
                                  dollars_to_json(price->cache_read), "cache_write",
                                  dollars_to_json(price->cache_write));
        failed |= json_object_set_new(prices, price->model, rates);
    }
    failed |= json_object_set_new(json, "tools", map_to_json(&models->tools));
    return failed || json_object_set(json, "prices", prices) < 0 ? NULL : json_incref(json);
}

static json_t *servers_to_json(const struct policy *policy, json_t *origins)
{
    AUTO_JSON *servers = json_object();
    for (size_t i = 0; i < policy->mcp_entry_count; i++) {
        const struct mcp_entry *server = &policy->mcp_entries[i];
        json_t *entry = server->url
                            ? json_pack("{ss ss*}", "url", server->url, "secret", server->secret)
                            : json_pack("{so}", "command", list_to_json(&server->command));
        AUTO_FREE char *place = text_format("mcp.%s.tools", server->name);
        if (json_object_set_new(servers, server->name, entry) < 0 || !place ||
            put_filters(entry, place, &server->tools, tool_filter_to_json, origins) < 0)
            return NULL;
    }
    return json_incref(servers);
}

static json_t *agent_to_json(const struct agent_setup *agent)
{
    AUTO_JSON *home = json_object();
    for (size_t i = 0; i < agent->home_count; i++) {
        const struct home_file *file = &agent->home[i];
        json_t *entry = json_pack("{sb so ss*}", "copy", file->copy, "keep",
                                  list_to_json(&file->keep), "text", file->text);
        if (json_object_set_new(home, file->path, entry) < 0)
            return NULL;
    }
    return json_pack("{so sO s{so so so}}", "programs", map_to_json(&agent->programs), "home", home,
                     "resume", "command", list_to_json(&agent->resume), "message",
                     list_to_json(&agent->resume_message), "headless",
                     list_to_json(&agent->resume_headless));
}

json_t *policy_to_json(const struct policy *policy)
{
    json_t *files = json_pack("{so so so so}", "read", list_to_json(&policy->read), "hide",
                              list_to_json(&policy->hide), "show", list_to_json(&policy->show),
                              "copy", list_to_json(&policy->copy));
    json_t *env = json_pack("{so so}", "set", map_to_json(&policy->env_set), "pass",
                            list_to_json(&policy->env_pass));
    json_t *approvals = json_pack("{so so}", "timeout", time_to_json(policy->approval_timeout_ms),
                                  "notify", list_to_json(&policy->notify));
    json_t *every =
        policy->checkpoint_ms ? time_to_json(policy->checkpoint_ms) : json_string("never");
    AUTO_JSON *origins = json_copy(policy->origins);
    return json_pack("{si ss so so so so so so so so so s{so} so so so sO*}", "version",
                     POLICY_VERSION, "tier", policy->tier, "command",
                     list_to_json(&policy->command), "system", system_to_json(&policy->system),
                     "files", files, "env", env, "secrets", secrets_to_json(policy), "network",
                     network_to_json(policy), "models", models_to_json(&policy->models, origins),
                     "mcp", servers_to_json(policy, origins), "limits",
                     limits_to_json(&policy->limits), "checkpoints", "every", every, "approvals",
                     approvals, "engines", map_to_json(&policy->engines), "agent",
                     agent_to_json(&policy->agent), "origins", origins);
}

json_t *policy_to_shown_json(const struct policy *policy)
{
    AUTO_JSON *json = policy_to_json(policy);
    const char *host = policy->network.proxy ? strrchr(policy->network.proxy, '@') : NULL;
    if (host && json_object_set_new(json_object_get(json, "network"), "proxy",
                                    json_sprintf("http://***%s", host)) < 0)
        return NULL;
    return json_incref(json);
}

int policy_from_json(const json_t *json, struct policy *policy, struct error *err)
{
    static const struct source stored = { MAY_CONFIGURE_HOST | MAY_DESCRIBE_AGENT |
                                          MAY_NAME_ORIGINS | MAY_OPEN_ANY_HOST };
    AUTO(policy_free) struct policy read = { 0 };
    AUTO_NODE struct node document = { 0 };
    if (!json_is_object(json))
        return fail(err, -EINVAL, "the stored policy is not a JSON object");
    if (json_int_at(json, "format") > POLICY_FORMAT)
        return fail_newer(err, "%s", "the stored policy");
    TRY(policy_init(&read, err));
    /* The filters look up their origins as they are read. */
    json_object_update(read.origins, json_object_get(json, "origins"));
    TRY(node_from_json(json, "the stored policy", &document, err));
    TRY(merge_document(&(struct merge){ &read, &stored, "", err }, &document));
    TRY(policy_check(&read, err));
    *policy = read;
    read = (struct policy){ 0 };
    return 0;
}

int policy_copy(const struct policy *policy, struct policy *copy, struct error *err)
{
    AUTO_JSON *json = policy_to_json(policy);
    return json ? policy_from_json(json, copy, err) : fail_memory(err);
}
