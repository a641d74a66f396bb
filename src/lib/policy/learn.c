#include "lib/policy/learn.h"

#include "lib/base/text.h"
#include "lib/policy/decide.h"
#include "lib/policy/host.h"
#include "lib/policy/operations.h"

#define NOTES_MAX 200
/* With more paths, a rule names their common folder instead: a policy file has a size limit. */
#define PATHS_MAX 2000

int learning_begin(struct learning *learning, struct error *err)
{
    *learning = (struct learning){ .rules = json_object(),
                                   .services = json_object(),
                                   .notes = json_object() };
    TRY(policy_init(&learning->in_force, err));
    learning->recorded = policy_to_json(&learning->in_force);
    return learning->rules && learning->services && learning->notes && learning->recorded
               ? 0
               : fail_memory(err);
}

void learning_end(struct learning *learning)
{
    policy_free(&learning->in_force);
    json_decref(learning->recorded);
    json_decref(learning->rules);
    json_decref(learning->services);
    json_decref(learning->notes);
}

static int record_policy(struct learning *learning, json_t *recorded, struct error *err)
{
    /* The record hides a proxy's password, and no decision depends on the proxy. */
    AUTO_JSON *readable = json_deep_copy(recorded);
    json_object_del(json_object_get(readable, "network"), "proxy");
    struct policy policy;
    TRY(policy_from_json(readable, &policy, err));
    policy_free(&learning->in_force);
    learning->in_force = policy;
    json_decref(learning->recorded);
    learning->recorded = json_incref(recorded);
    return 0;
}

static int add_note(struct learning *learning, const char *label, const struct question *question,
                    struct error *err)
{
    AUTO_FREE char *text =
        text_format("%s: %.32s %s%.200s", label, question->method ? question->method : "tunnel",
                    authority_format(question->host, question->port).text, question->target);
    AUTO_JSON *key = text ? json_lossy(text) : NULL;
    if (!key)
        return fail_memory(err);
    json_t *count = json_object_get(learning->notes, json_string_value(key));
    if (count)
        return json_integer_set(count, json_integer_value(count) + 1);
    if (json_object_size(learning->notes) == NOTES_MAX)
        learning->notes_left_out++;
    else if (json_object_set_new(learning->notes, json_string_value(key), json_integer(1)) < 0)
        return fail_memory(err);
    return 0;
}

/* True if a rule can match exactly this request. A pattern cannot escape a star, so a box that
 * requested a path with a star would get a wildcard rule. */
static bool is_literal(const struct question *question)
{
    struct authority authority;
    if (host_parse(question->host, &authority, NULL) < 0 || question->port == 0)
        return false;
    if (!question->method)
        return true;
    for (const char *at = question->target; *at; at++)
        if ((unsigned char)*at >= 0x7f || strchr("*?", *at))
            return false;
    return question->method[0] &&
           !question->method[strspn(question->method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-")] &&
           strlen(question->target) <= PATTERN_MAX && target_check(question->target, NULL) == 0;
}

/* MCP knows only the paths of its rule. */
static bool knows_path(const struct rule *rule, const char *path)
{
    if (rule->protocol != PROTOCOL_MCP)
        return operation_kind_of(rule->protocol, path) != OPERATION_UNKNOWN;
    for (size_t i = 0; i < rule->paths.count; i++)
        if (path_matches(rule->paths.items[i], path))
            return true;
    return rule->paths.count == 0;
}

/* The name of the host's protocol that knows the path, or else of any model's that it has. */
static const char *protocol_of(const struct policy *policy, const struct question *question)
{
    const char *name = NULL;
    for (size_t i = 0; question->method && i < policy->network.rule_count; i++) {
        const struct rule *rule = &policy->network.rules[i];
        if (rule->protocol == PROTOCOL_NONE || !host_matches(rule->host, question->host))
            continue;
        if (knows_path(rule, question->target))
            return protocol_names[rule->protocol];
        if (rule->protocol != PROTOCOL_MCP)
            name = protocol_names[rule->protocol];
    }
    return name;
}

/* The new rule keeps the restrictions that applied to the request: `action: ask`, the role and the
 * protocol. */
static int add_rule(struct learning *learning, const struct question *question, const char *secret,
                    const struct decision *decision, enum rule_role role)
{
    bool asks = decision->rule && decision->action == ACTION_ASK;
    AUTO_JSON *rule = json_pack(
        "{ss so* so* so* ss* ss* ss* ss* so* so*}", "host", question->host, "port",
        question->port == HTTPS_PORT ? NULL : json_integer(question->port), "methods",
        question->method ? json_pack("[s]", question->method) : NULL, "paths",
        question->method ? json_array() : NULL, "secret", secret, "protocol",
        protocol_of(&learning->in_force, question), "action", asks ? "ask" : NULL, "role",
        role ? rule_role_names[role] : NULL, "tunnel", question->method ? NULL : json_true(),
        "private", decision->is_private ? json_true() : NULL);
    AUTO_BUF struct buf key = { 0 };
    /* If an allocation failed, the rule lacks a field, and would allow more than it should. */
    bool whole = (!question->method ||
                  (json_object_get(rule, "methods") && json_object_get(rule, "paths"))) &&
                 (question->port == HTTPS_PORT || json_object_get(rule, "port"));
    if (!whole || json_append_to(&key, rule) < 0)
        return -ENOMEM;
    if (!json_object_get(learning->rules, key.data))
        json_object_set_new(learning->rules, key.data,
                            json_pack("{sO s{}}", "rule", rule, "paths"));
    json_t *paths = json_object_get(json_object_get(learning->rules, key.data), "paths");
    return json_object_set_new(paths, question->target, json_true()) < 0 ? -ENOMEM : 0;
}

static int record_request(struct learning *learning, const json_t *record, struct error *err)
{
    const char *secret = json_text_at(record, "secret");
    const struct question question = {
        .host = json_text_or_empty(record, "host"),
        .port = (uint16_t)json_int_at(record, "port"),
        .method = json_text_at(record, "method"),
        .target = json_text_or_empty(record, "path"),
    };
    if (!text_equal(json_text_or_empty(record, "action"), "allowed"))
        return add_note(learning, "refused", &question, err);
    if (!is_literal(&question))
        return add_note(learning, "allowed, but no rule can name just this", &question, err);
    const struct decision decision = policy_decide(&learning->in_force, &question);
    int result = add_rule(learning, &question, secret, &decision,
                          decision.acts           ? ROLE_ACTION
                          : decision.reads_source ? ROLE_SOURCE
                                                  : ROLE_NONE);
    if (result == 0 && decision.acts && decision.reads_source)
        result = add_rule(learning, &question, secret, &decision, ROLE_SOURCE);
    return result < 0 ? fail_memory(err) : 0;
}

static int record_service(struct learning *learning, const json_t *record, struct error *err)
{
    char port[8];
    snprintf(port, sizeof port, "%u", (uint16_t)json_int_at(record, "box_port"));
    return json_object_set_new(learning->services, port, json_null()) < 0 ? fail_memory(err) : 0;
}

int learning_add_record(struct learning *learning, const json_t *record, struct error *err)
{
    const char *event = json_text_or_empty(record, "event");
    if (text_equal(event, "policy"))
        return record_policy(learning, json_object_get(record, "policy"), err);
    if (text_equal(event, "service"))
        return record_service(learning, record, err);
    return text_equal(event, "request") ? record_request(learning, record, err) : 0;
}

static json_t *common_folder(json_t *paths)
{
    const char *first = json_object_iter_key(json_object_iter(paths)), *path;
    size_t len = strlen(first);
    json_t *unused;
    json_object_foreach(paths, path, unused)
        while (len > 1 && (first[len - 1] != '/' || strncmp(first, path, len) != 0))
            len--;
    return json_sprintf("%.*s**", (int)len, first);
}

static json_t *finish_rule(const json_t *entry, struct strlist *notes)
{
    AUTO_JSON *rule = json_deep_copy(json_object_get(entry, "rule"));
    json_t *seen = json_object_get(entry, "paths"), *paths = json_object_get(rule, "paths"),
           *unused;
    const char *path;
    if (paths && json_object_size(seen) > PATHS_MAX) {
        strlist_addf(notes, "wider than what was seen: a rule for %s stands for %zu paths",
                     json_text_at(rule, "host"), json_object_size(seen));
        return json_array_append_new(paths, common_folder(seen)) < 0 ? NULL : json_incref(rule);
    }
    json_object_foreach(seen, path, unused)
        if (paths && json_array_append_new(paths, json_string(path)) < 0)
            return NULL;
    return json_incref(rule);
}

static bool is_used(const char *name, const json_t *rules, const char *key)
{
    for (size_t i = 0; i < json_array_size(rules); i++) {
        const char *named = json_text_at(json_array_get(rules, i), key);
        if (named && host_matches(name, named))
            return true;
    }
    return false;
}

/* Keeps the entries of MAP whose names some rule has under KEY. */
static void keep_used(json_t *map, const json_t *rules, const char *key)
{
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe(map, next, name, value)
    {
        if (!is_used(name, rules, key))
            json_object_del(map, name);
    }
}

/* A server's entry allows its URL, so it stays only if the box went to its host. Gives RULES and
 * the entries that stay, which are all that can name a secret. */
static json_t *keep_used_servers(json_t *servers, const struct policy *policy, json_t *rules)
{
    AUTO_JSON *users = json_copy(rules);
    for (size_t i = 0; i < policy->mcp_entry_count; i++) {
        const struct mcp_entry *server = &policy->mcp_entries[i];
        json_t *entry = json_object_get(servers, server->name);
        if (server->url && !is_used(server->place.host, rules, "host"))
            json_object_del(servers, server->name);
        else if (entry && json_array_append(users, entry) < 0)
            return NULL;
    }
    return json_incref(users);
}

static void drop_defaults(json_t *map, const json_t *defaults)
{
    const char *key;
    json_t *value;
    void *next;
    json_object_foreach_safe(map, next, key, value)
    {
        const json_t *usual = json_object_get(defaults, key);
        if (json_equal(value, usual) && !text_equal(key, "version"))
            json_object_del(map, key);
        else if (json_is_object(usual))
            drop_defaults(value, usual);
    }
}

static int list_notes(const struct learning *learning, struct strlist *notes)
{
    const char *text;
    json_t *count;
    json_object_foreach(learning->notes, text, count) {
        if (json_integer_value(count) == 1)
            strlist_add(notes, text);
        else
            strlist_addf(notes, "%s (%" JSON_INTEGER_FORMAT " times)", text,
                         json_integer_value(count));
    }
    if (learning->notes_left_out > 0)
        strlist_addf(notes, "and %zu more; `cordon audit` shows them", learning->notes_left_out);
    return notes->failed;
}

static json_t *recorded_base(const struct learning *learning, struct strlist *notes)
{
    const struct strlist *names = &learning->in_force.env_set.keys;
    for (size_t i = 0; i < names->count; i++)
        strlist_addf(notes, "env.set had %s, whose value went with the box", names->items[i]);
    json_t *base = json_deep_copy(learning->recorded);
    json_object_del(json_object_get(base, "env"), "set");
    return base;
}

int learning_to_policy(const struct learning *learning, const struct policy *stored,
                       json_t **document, struct strlist *notes, struct error *err)
{
    AUTO(policy_free) struct policy empty = { 0 };
    TRY(policy_init(&empty, err));
    AUTO_JSON *defaults = policy_to_json(&empty), *rules = json_array();
    AUTO_JSON *made = stored ? policy_to_shown_json(stored) : recorded_base(learning, notes);
    const char *key;
    json_t *entry;
    json_object_foreach(learning->rules, key, entry)
        if (json_array_append_new(rules, finish_rule(entry, notes)) < 0)
            return fail_memory(err);
    json_t *network = json_object_get(made, "network");
    if (!defaults || json_object_set(network, "rules", rules) < 0 ||
        list_notes(learning, notes) < 0)
        return fail_memory(err);
    AUTO_JSON *services = json_copy(learning->services);
    if (json_object_update_existing(services, json_object_get(network, "services")) < 0 ||
        json_object_set(network, "services", services) < 0)
        return fail_memory(err);
    json_object_del(made, "origins");
    json_object_del(network, "unlisted");
    keep_used(json_object_get(network, "hosts"), rules, "host");
    AUTO_JSON *users =
        keep_used_servers(json_object_get(made, "mcp"), stored ?: &learning->in_force, rules);
    if (!users)
        return fail_memory(err);
    keep_used(json_object_get(made, "secrets"), users, "secret");
    drop_defaults(made, defaults);
    *document = take_ptr(&made);
    return 0;
}
