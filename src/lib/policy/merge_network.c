/* Reads the keys under `network`. */
#include "lib/base/units.h"
#include "lib/policy/host.h"
#include "lib/policy/merge_internal.h"
#include "lib/policy/target.h"

#include <ctype.h>

#define AT(member) offsetof(struct policy, network.member)
#define IN_RULE(member) offsetof(struct rule, member)

/* The message leaves out the URL's user and path, which may hold a credential. */
static int refuse_url(const char *text, struct error *err)
{
    const char *scheme_end = strstr(text, "://");
    if (!scheme_end && !strchr(text, '/'))
        return 0;
    const char *host = scheme_end ? scheme_end + 3 : text;
    const char *user_end = memrchr(host, '@', strcspn(host, "/"));
    host = user_end ? user_end + 1 : host;
    return fail(err, -EINVAL,
                "a host belongs here, not a URL; write %.*s (a rule has `port` and `paths` for the "
                "rest)",
                (int)strcspn(host, "/?#"), host);
}

/* Appends the host to OUT. With a NULL PORT, TEXT may not have one. */
static int read_host_pattern(const char *text, struct buf *out, uint16_t *port, struct error *err)
{
    TRY(refuse_url(text, err));
    const char *parent = text_after(text, "*."), *name = parent ? parent : text;
    if (strchr(name, '*'))
        return fail(err, -EINVAL, "'%.260s': a wildcard is written \"*.example.com\"", text);
    struct authority host;
    if (host_parse(name, &host, NULL) < 0 && authority_parse(name, strlen(name), &host, err) < 0)
        return fail_within(err, "'%.260s' is not a host", text);
    if (host.port && !port)
        return fail(err, -EINVAL, "the port has a key of its own; write host: %s, port: %u",
                    host.host, host.port);
    if (parent && host.is_address)
        return fail(err, -EINVAL, "'%.260s': an address has no subdomains; remove the *.", text);
    if (host.port)
        *port = host.port;
    return buf_printf(out, "%s%s", parent ? "*." : "", host.host) < 0 ? fail_memory(err) : 0;
}

int rule_from_authority(const char *text, struct rule *rule, struct error *err)
{
    AUTO_BUF struct buf host = { 0 };
    *rule = (struct rule){ .port = HTTPS_PORT };
    TRY(read_host_pattern(text, &host, &rule->port, err));
    rule->host = buf_take(&host);
    return rule->host ? 0 : fail_memory(err);
}

static int as_method(struct merge *merge, const char *text, struct buf *out)
{
    for (const char *at = text; *at; at++) {
        if (!isalpha((unsigned char)*at) && *at != '-')
            return fail(merge->err, -EINVAL,
                        "'%.80s' is not a method; write a list such as [GET, POST], or leave "
                        "methods out for all",
                        text);
        buf_put_u8(out, (uint8_t)toupper((unsigned char)*at));
    }
    return out->failed;
}

static int as_path_pattern(struct merge *merge, const char *text, struct buf *out)
{
    if (text[0] != '/')
        return fail(merge->err, -EINVAL, "the path '%.200s' must start with /, as in \"/v1/**\"",
                    text);
    if (strchr(text, '?'))
        return fail(merge->err, -EINVAL,
                    "paths match without the query; remove the ? and the rest");
    if (strlen(text) > PATTERN_MAX)
        return fail(merge->err, -EINVAL, "a path is at most %d bytes; shorten it with *",
                    PATTERN_MAX);
    if (target_check(text, merge->err) < 0)
        return fail_within(merge->err, "'%.200s' can match no request", text);
    return buf_add_text(out, text);
}

static int as_rule_host(struct merge *merge, const char *text, struct buf *out)
{
    return text_equal(text, ANY_HOST) ? buf_add_text(out, text)
                                      : read_host_pattern(text, out, NULL, merge->err);
}

static int read_action(struct merge *merge, const struct node *node, void *field)
{
    int choice = read_choice(merge, node, rule_action_names);
    TRY(choice);
    *(enum rule_action *)field = (enum rule_action)choice;
    return 0;
}

static int read_role(struct merge *merge, const struct node *node, void *field)
{
    int choice = read_choice(merge, node, rule_role_names + ROLE_SOURCE);
    TRY(choice);
    *(enum rule_role *)field = (enum rule_role)(choice + ROLE_SOURCE);
    return 0;
}

static int read_protocol(struct merge *merge, const struct node *node, void *field)
{
    int choice = read_choice(merge, node, protocol_names + PROTOCOL_ANTHROPIC);
    TRY(choice);
    *(enum protocol *)field = (enum protocol)(choice + PROTOCOL_ANTHROPIC);
    return 0;
}

static const struct key rule_keys[] = {
    { "host", IN_RULE(host), .text = as_rule_host },
    { "port", IN_RULE(port), read_port },
    { "methods", IN_RULE(methods), .each = as_method, .restricts = true },
    { "paths", IN_RULE(paths), .each = as_path_pattern, .restricts = true },
    { "secret", IN_RULE(secret), .text = as_name },
    { "action", IN_RULE(action), read_action, .restricts = true },
    { "role", IN_RULE(role), read_role },
    { "protocol", IN_RULE(protocol), read_protocol, .restricts = true },
    { "tunnel", IN_RULE(tunnel), read_flag },
    { "private", IN_RULE(is_private), read_flag },
    { "fallback", IN_RULE(is_fallback), read_flag },
    { "only_narrows", IN_RULE(only_narrows), read_flag },
    { "origin", IN_RULE(origin), .text = as_written, .needs = MAY_NAME_ORIGINS },
    { 0 },
};

static int check_fallback(struct merge *merge, const struct node *node, const struct rule *rule)
{
    if (rule->is_fallback &&
        (rule->action != ACTION_ASK || rule->paths.count == 0 || rule->secret ||
         rule->role != ROLE_NONE || rule->is_private || rule->only_narrows))
        return fail_at(
            node, merge->err,
            "a fallback rule needs `action: ask` and paths, and may have no secret, role "
            "or private; give those a rule of their own");
    return 0;
}

static int read_rule(struct merge *merge, const struct node *node)
{
    AUTO(rule_free) struct rule rule = { .origin = node_origin(node) };
    if (!rule.origin)
        return fail_memory(merge->err);
    if (node->kind == NODE_MAP)
        TRY(merge_keys(merge, node, rule_keys, &rule));
    if (!rule.host)
        return fail_at(node, merge->err, "a rule needs a host, as in - host: example.com");
    TRY(check_fallback(merge, node, &rule));
    if (rule.protocol != PROTOCOL_NONE && (rule.action == ACTION_DENY || rule.is_fallback))
        return fail_at(node, merge->err,
                       "a deny rule or a fallback rule cannot have a protocol; put it on the rule "
                       "that allows the host");
    if (text_equal(rule.host, ANY_HOST) && rule.action != ACTION_DENY &&
        !(merge->source->rights & MAY_OPEN_ANY_HOST))
        return fail_at(node, merge->err,
                       "only a deny rule may be for every host; a wildcard is written "
                       "\"*.example.com\"");
    if (rule.port == ANY_PORT && rule.action != ACTION_DENY)
        rule.port = HTTPS_PORT;
    if (merge->checks && rule_restricts(&rule))
        TRY(merge->checks->rule(merge, node, rule.action == ACTION_ALLOW));
    if (policy_append_rule(merge->policy, &rule, merge->err) < 0)
        return node_prefix_error(node, merge->err);
    return 0;
}

static bool is_denied(const struct network_policy *network, const struct endpoint *place)
{
    for (size_t i = 0; i < network->rule_count; i++) {
        const struct rule *rule = &network->rules[i];
        if (rule->action == ACTION_DENY && !rule_inspects(rule) &&
            rule_covers(rule, place->host, place->port))
            return true;
    }
    return false;
}

/* A service's connections never reach the broker, so deny rules are applied to services here. */
static void drop_denied_services(struct network_policy *network)
{
    size_t kept = 0;
    for (size_t i = 0; i < network->service_count; i++) {
        if (is_denied(network, &network->services[i].dial))
            free(network->services[i].dial.host);
        else
            network->services[kept++] = network->services[i];
    }
    network->service_count = kept;
}

int read_rules(struct merge *merge, const struct node *node, void *field)
{
    if (node->kind != NODE_LIST)
        return fail_at(node, merge->err, "%s must be a list; start each rule with \"- host:\"",
                       merge->place);
    merge->has_own_origin = true;
    for (size_t i = 0; i < node->count; i++)
        TRY(read_rule(merge, &node->items[i]));
    drop_denied_services(&merge->policy->network);
    return 0;
}

static int read_unlisted(struct merge *merge, const struct node *node, void *field)
{
    int choice = read_choice(merge, node, rule_action_names + ACTION_ASK);
    TRY(choice);
    *(enum rule_action *)field = (enum rule_action)(choice + ACTION_ASK);
    return merge_set_origin(merge, node, "");
}

static int read_endpoint(struct merge *merge, const struct node *node, struct endpoint *endpoint)
{
    AUTO_BUF struct buf host = { 0 };
    TRY(expect_text(merge, node));
    endpoint->port = 0;
    if (read_host_pattern(node->text, &host, &endpoint->port, merge->err) < 0)
        return node_prefix_error(node, merge->err);
    if (node->text[0] == '*')
        return fail_at(node, merge->err, "a wildcard cannot be dialled; write HOST:PORT");
    free(endpoint->host);
    endpoint->host = buf_take(&host);
    return endpoint->host ? 0 : fail_memory(merge->err);
}

static int read_mapping(struct merge *merge, const struct node *entry, void *field)
{
    struct network_policy *network = field;
    struct authority name;
    if (refuse_url(entry->key, merge->err) < 0 || host_parse(entry->key, &name, merge->err) < 0)
        return node_prefix_error(entry, merge->err);
    struct host_mapping *mapping = NULL;
    for (size_t i = 0; i < network->host_count; i++)
        if (text_equal(network->hosts[i].name, name.host))
            mapping = &network->hosts[i];
    if (!mapping) {
        mapping = ARRAY_APPEND(network->hosts, network->host_count);
        if (!mapping || !(mapping->name = strdup(name.host)))
            return fail_memory(merge->err);
    }
    TRY(read_endpoint(merge, entry, &mapping->dial));
    merge->place = "network.hosts";
    return merge_set_origin(merge, entry, name.host);
}

static int read_mappings(struct merge *merge, const struct node *node, void *field)
{
    for (size_t i = 0; node->kind == NODE_MAP && i < node->count; i++)
        for (size_t j = 0; j < i; j++)
            if (strcasecmp(node->items[i].key, node->items[j].key) == 0)
                return fail_at(&node->items[i], merge->err,
                               "the host '%.260s' is repeated; remove one", node->items[i].key);
    return merge_entries(merge, node, read_mapping, field);
}

static int read_service(struct merge *merge, const struct node *entry, void *field)
{
    struct network_policy *network = field;
    uint16_t port;
    if (entry->key[0] == '0' || parse_port(entry->key, &port) < 0)
        return fail_at(entry, merge->err, "'%.80s' is not a port; write 5432: \"127.0.0.1:5432\"",
                       entry->key);
    struct service *service = NULL;
    for (size_t i = 0; i < network->service_count; i++)
        if (network->services[i].box_port == port)
            service = &network->services[i];
    if (!service && !(service = ARRAY_APPEND(network->services, network->service_count)))
        return fail_memory(merge->err);
    service->box_port = port;
    TRY(read_endpoint(merge, entry, &service->dial));
    if (!service->dial.port)
        return fail_at(entry, merge->err, "a service needs a port, as in \"127.0.0.1:%u\"", port);
    return merge_set_origin(merge, entry, "");
}

static int read_services(struct merge *merge, const struct node *node, void *field)
{
    TRY(merge_entries(merge, node, read_service, field));
    drop_denied_services(field);
    return 0;
}

static int as_proxy(struct merge *merge, const char *text, struct buf *out)
{
    const char *rest = strncasecmp(text, "http://", 7) == 0 ? text + 7 : "";
    const char *user_end = strrchr(rest, '@'), *host = user_end ? user_end + 1 : rest;
    size_t len = strcspn(host, "/");
    struct authority authority;
    if (authority_parse(host, len, &authority, NULL) < 0 || strlen(host + len) > 1)
        return fail(merge->err, -EINVAL, "write the proxy as http://[USER:PASSWORD@]HOST:PORT");
    return buf_printf(out, "http://%.*s%s", (int)(host - rest), rest,
                      authority_format(authority.host, authority.port).text);
}

static int read_proxy(struct merge *merge, const struct node *node, void *field)
{
    TRY(read_text(merge, node, as_proxy, field));
    return merge_set_origin(merge, node, "");
}

int parse_published(const char *text, uint16_t *host_port, uint16_t *box_port)
{
    const char *colon = strchr(text, ':');
    char host[8] = "";
    snprintf(host, sizeof host, "%.*s", (int)strcspn(text, ":"), text);
    *host_port = 0;
    TRY(parse_port(colon ? colon + 1 : text, box_port));
    return text_equal(host, "0") ? 0 : strlen(host) > 5 ? -EINVAL : parse_port(host, host_port);
}

static int as_published(struct merge *merge, const char *text, struct buf *out)
{
    uint16_t host, box;
    if (parse_published(text, &host, &box) < 0)
        return fail(merge->err, -EINVAL,
                    "cannot publish '%.80s'; write \"HOSTPORT:BOXPORT\", such as \"8080:3000\"",
                    text);
    return buf_printf(out, "%u:%u", host, box);
}

const struct key network_keys[] = {
    { "unlisted", AT(unlisted), read_unlisted },
    { "rules", 0, read_rules },
    { "hosts", offsetof(struct policy, network), read_mappings, .needs = MAY_CONFIGURE_HOST },
    { "ca", AT(ca), .each = as_host_path, .needs = MAY_CONFIGURE_HOST },
    { "proxy", AT(proxy), read_proxy, .needs = MAY_CONFIGURE_HOST },
    { "services", offsetof(struct policy, network), read_services },
    { "publish", offsetof(struct policy, publish), .each = as_published },
    { 0 },
};
