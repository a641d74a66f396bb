#include "lib/policy/import_srt.h"

#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/policy/merge.h"
#include "lib/policy/target.h"

struct import {
    json_t *grants, *restrictions, *read, *hide, *proxy;
    /* The ports on which a restriction could not be translated; "0" stands for all. */
    struct strlist closed_ports;
    struct strlist *notes;
    bool failed; /* memory ran out */
};

struct setting {
    const char *place;
    void (*translate)(struct import *import, const struct setting *setting,
                      const struct node *entry);
    const char *why; /* why the setting is skipped, if it has no `translate` */
    enum rule_action action;
    const char *const *methods;
};

static void import_free(struct import *import)
{
    json_t *parts[] = { import->grants, import->restrictions, import->read, import->hide,
                        import->proxy };
    for (size_t i = 0; i < COUNT(parts); i++)
        json_decref(parts[i]);
    strlist_free(&import->closed_ports);
}

static void skip(struct import *import, const char *place, const struct node *node, const char *why)
{
    const char *entry = node->key ? NULL : node->text;
    strlist_addf(import->notes, "%s:%u: %s%s%s is not carried over: %s", node->source, node->line,
                 place, entry ? " entry " : "", entry ? entry : "", why);
}

static void append(struct import *import, json_t *list, json_t *value)
{
    import->failed |= json_array_append_new(list, value) < 0;
}

/* Skips a rule. If it is a restriction, the grants on its port are skipped too, so that the
 * imported policy is never wider than the original. */
static void skip_rule(struct import *import, const struct setting *setting,
                      const struct node *entry, const char *port)
{
    skip(import, setting->place, entry,
         setting->action == ACTION_ALLOW
             ? "a rule needs a plain host and path, and has no conditions"
             : "no rule can say that, so what it might restrict is left out too");
    if (setting->action != ACTION_ALLOW)
        strlist_add(&import->closed_ports, port);
}

static void translate_rule_text(struct import *import, const struct setting *setting,
                                const struct node *entry)
{
    const char *path = strchrnul(entry->text, '/');
    AUTO_FREE char *authority = strndup(entry->text, (size_t)(path - entry->text));
    const char *colon = authority ? strrchr(authority, ':') : NULL;
    uint16_t port = 0;
    bool has_port = colon && parse_port(colon + 1, &port) == 0;
    AUTO(rule_free) struct rule rule = { 0 };
    int result = authority ? rule_from_authority(authority, &rule, NULL) : -ENOMEM;
    if (result == 0 && path[0])
        result = strchr(path, '?') ? -EINVAL : target_check(path, NULL);
    import->failed |= result == -ENOMEM;
    if (result < 0) {
        skip_rule(import, setting, entry, has_port ? colon + 1 : "0");
        return;
    }
    strlist_add_all(&rule.methods, (char *const *)setting->methods);
    if (path[0])
        strlist_add(&rule.paths, path);
    import->failed |= rule.methods.failed || rule.paths.failed;
    rule.action = setting->action;
    json_t *json = rule_to_json(&rule);
    if (!has_port)
        json_object_del(json, "port");
    if (rule.action == ACTION_ALLOW)
        json_object_del(json, "action");
    append(import, rule.action == ACTION_ALLOW ? import->grants : import->restrictions, json);
}

static void translate_rule(struct import *import, const struct setting *setting,
                           const struct node *entry)
{
    const struct node *paths = node_get(entry, "path");
    if (entry->text) {
        translate_rule_text(import, setting, entry);
    } else if (!paths || (setting->action == ACTION_ALLOW && entry->count > 1)) {
        skip_rule(import, setting, entry, "0");
    } else {
        for (size_t i = 0; i < entry->count; i++)
            if (&entry->items[i] != paths)
                skip(import, entry->items[i].key, &entry->items[i], "the rule always applies");
        for (size_t i = 0; i < (paths->text ? 1 : paths->count); i++)
            translate_rule(import, setting, paths->text ? paths : &paths->items[i]);
    }
}

static void translate_readable(struct import *import, const struct setting *setting,
                               const struct node *entry)
{
    const char *path = entry->text ? entry->text : "*";
    if (strpbrk(path, "*?[") || text_equal(path, "/") || text_equal(path, "~"))
        skip(import, setting->place, entry, "files.read takes plain paths below / and ~");
    else if (path[0] != '/' && path[0] != '~')
        skip(import, setting->place, entry, "a box has a copy of its workspace already");
    else
        append(import, import->read, json_string(path));
}

static void translate_unreadable(struct import *import, const struct setting *setting,
                                 const struct node *entry)
{
    const struct node *literal = node_get(entry, "path");
    const char *path = literal ? literal->text : entry->text;
    if (!path || path[0] == '/' || path[0] == '~' || text_after(path, "..")) {
        skip(import, setting->place, entry,
             "outside its workspace a box sees only /usr and what files.read lends");
        return;
    }
    const char *rest = text_after(path, "./");
    path = rest ? rest : path;
    append(import, import->hide, json_sprintf("%s%s", text_after(path, "**") ? "" : "/", path));
}

static void translate_proxy(struct import *import, const struct setting *setting,
                            const struct node *entry)
{
    if (!entry->text || !text_after(entry->text, "http://") ||
        (import->proxy && !text_equal(entry->text, json_string_value(import->proxy))))
        skip(import, setting->place, entry, "network.proxy takes one http:// URL");
    else if (!import->proxy)
        import->failed |= !(import->proxy = json_string(entry->text));
}

static const char *const reads[] = { "GET", "HEAD", NULL };
static const char *const writes[] = { "POST", "PUT", "PATCH", "DELETE", "OPTIONS", NULL };
static const char on_a_copy[] = "a box writes only to its own copy, and you review the diff";
static const char no_sockets[] = "a box reaches no socket of the host; see network.services";

static const struct setting settings[] = {
    { "network.allowedDomains", translate_rule, .action = ACTION_ALLOW },
    { "network.deniedDomains", translate_rule, .action = ACTION_DENY },
    { "network.allowRead", translate_rule, .action = ACTION_ALLOW, .methods = reads },
    { "network.allowWrite", translate_rule, .action = ACTION_ALLOW },
    { "network.askRead", translate_rule, .action = ACTION_ASK },
    { "network.askWrite", translate_rule, .action = ACTION_ASK, .methods = writes },
    { "network.denyRead", translate_rule, .action = ACTION_DENY },
    { "network.denyWrite", translate_rule, .action = ACTION_DENY, .methods = writes },
    { "network.parentProxy.http", translate_proxy },
    { "network.parentProxy.https", translate_proxy },
    { "network.allowUnixSockets", .why = no_sockets },
    { "network.allowAllUnixSockets", .why = no_sockets },
    { "network.allowLocalPorts", .why = no_sockets },
    { "network.allowLocalBinding", .why = "a box has its own loopback; see --publish" },
    { "filesystem.allowRead", translate_readable },
    { "filesystem.denyRead", translate_unreadable },
    { "filesystem.allowWrite", .why = on_a_copy },
    { "filesystem.denyWrite", .why = on_a_copy },
    { "credentials", .why = "store each with `cordon secret set`, and name it in a rule" },
    { 0, .why = "Cordon has nothing like it" },
};

static void translate_section(struct import *import, const struct node *section, const char *outer);

static void translate_key(struct import *import, const struct node *node, const char *place)
{
    const struct setting *setting = settings;
    for (; setting->place && !text_equal(setting->place, place); setting++) {
        const char *rest = text_after(setting->place, place);
        if (rest && rest[0] == '.' && node->kind == NODE_MAP) {
            translate_section(import, node, place);
            return;
        }
    }
    if (!setting->translate)
        skip(import, place, node, setting->why);
    else if (node->kind != NODE_LIST)
        setting->translate(import, setting, node);
    else
        for (size_t i = 0; i < node->count; i++)
            setting->translate(import, setting, &node->items[i]);
}

static void translate_section(struct import *import, const struct node *section, const char *outer)
{
    for (size_t i = 0; i < section->count; i++) {
        const struct node *node = &section->items[i];
        AUTO_FREE char *place = text_format("%s%s%s", outer, outer[0] ? "." : "", node->key);
        import->failed |= !place;
        if (place && !node_is_empty(node))
            translate_key(import, node, place);
    }
}

static bool is_closed(const struct import *import, const json_t *port)
{
    char text[24];
    snprintf(text, sizeof text, "%d", port ? (int)json_integer_value(port) : HTTPS_PORT);
    return strlist_has(&import->closed_ports, "0") || strlist_has(&import->closed_ports, text);
}

/* In sandbox-runtime, an entry without a port means every port. In Cordon such a grant gets only
 * 443, and such an ask rule is repeated for each other port that some grant opens. */
static void gather_rules(struct import *import, json_t *rules)
{
    AUTO_JSON *ports = json_object();
    size_t i;
    json_t *rule, *port;
    json_array_foreach(import->grants, i, rule) {
        port = json_object_get(rule, "port");
        if (is_closed(import, port))
            continue;
        append(import, rules, json_incref(rule));
        char name[24];
        snprintf(name, sizeof name, "%d", (int)json_integer_value(port));
        if (port && json_integer_value(port) != HTTPS_PORT)
            import->failed |= json_object_set(ports, name, port) < 0;
    }
    json_array_foreach(import->restrictions, i, rule) {
        port = json_object_get(rule, "port");
        bool asks = text_equal(json_text_at(rule, "action"), "ask");
        if (asks && is_closed(import, port))
            continue;
        append(import, rules, json_incref(rule));
        const char *name;
        json_t *others = port || !asks ? NULL : ports;
        json_object_foreach(others, name, port) {
            json_t *copy = json_copy(rule);
            import->failed |= json_object_set(copy, "port", port) < 0;
            append(import, rules, copy);
        }
    }
}

int import_srt(const struct node *root, json_t **document, struct strlist *notes, struct error *err)
{
    if (root->kind != NODE_MAP)
        return fail_at(root, err, "sandbox-runtime's settings are a JSON object, and this is not");
    AUTO(import_free)
    struct import import = { json_array(), json_array(), json_array(), json_array(),
                             .notes = notes };
    translate_section(&import, root, "");
    json_t *rules = json_array();
    gather_rules(&import, rules);
    *document = json_pack("{si s{sO sO} s{so sO*}}", "version", POLICY_VERSION, "files", "read",
                          import.read, "hide", import.hide, "network", "rules", rules, "proxy",
                          import.proxy);
    bool failed = !*document || import.failed || import.closed_ports.failed || notes->failed;
    return failed ? fail_memory(err) : 0;
}
