/* A registry names other hosts for its tokens and its blobs, so a pull may download from any public
 * host that the policy does not refuse. The helper box holds nothing of the user's to send there.
 */
#include "host/launch/pull.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#define ORIGIN "the pull of an image"
#define DOCKER_HUB_API "registry-1." DOCKER_HUB
#define DOCKER_HUB_TOKENS "auth." DOCKER_HUB

static bool lends_secret(const struct rule *rule)
{
    return rule->secret && rule->action == ACTION_ALLOW && !rule->only_narrows && !rule->protocol &&
           (rule->methods.count == 0 || strlist_has(&rule->methods, "GET"));
}

/* As among any rules, the last one's secret is used. */
static const char *find_login(const struct network_policy *network, const char *host, uint16_t port)
{
    const char *secret = NULL;
    for (const struct rule *rule = network->rules; rule < network->rules + network->rule_count;
         rule++)
        if (lends_secret(rule) &&
            (rule_covers(rule, host, port) ||
             (text_equal(host, DOCKER_HUB_API) && rule_covers(rule, DOCKER_HUB_TOKENS, port))))
            secret = rule->secret;
    return secret;
}

static int add_download(json_t *rules, struct rule rule)
{
    rule.methods = (struct strlist){ (char *[]){ "GET", "HEAD", NULL }, 2 };
    return json_array_append_new(rules, rule_to_json(&rule));
}

/* Nobody is asked during a pull, so a rule that asks refuses. */
static int carry_over(json_t *rules, const struct rule *rule, const char *login)
{
    struct rule kept = { rule->host, rule->port, rule->methods, rule->paths,
                         .origin = rule->origin };
    if (rule->action != ACTION_ALLOW && !rule->is_fallback) {
        kept.action = ACTION_DENY;
        return json_array_append_new(rules, rule_to_json(&kept));
    }
    kept.secret =
        login && lends_secret(rule) && text_equal(rule->secret, login) ? rule->secret : NULL;
    kept.is_private = rule->is_private && !rule->only_narrows;
    return kept.secret || kept.is_private ? add_download(rules, kept) : 0;
}

/* The registry itself may have a private address, because the user named it. */
static json_t *describe_rules(const struct network_policy *network, const char *host, uint16_t port,
                              const char *login)
{
    AUTO_JSON *rules = json_array();
    int failed = add_download(
        rules, (struct rule){ (char *)host, port, .is_private = true, .origin = ORIGIN });
    failed |= add_download(rules, (struct rule){ ANY_HOST, HTTPS_PORT, .origin = ORIGIN });
    if (port != HTTPS_PORT)
        failed |= add_download(rules, (struct rule){ ANY_HOST, port, .origin = ORIGIN });
    for (size_t i = 0; i < network->rule_count; i++)
        failed |= carry_over(rules, &network->rules[i], login);
    return failed ? NULL : json_incref(rules);
}

int pull_policy(const struct policy *policy, const struct authority *registry, const char *skopeo,
                struct policy *derived, struct error *err)
{
    const char *host = text_equal(registry->host, DOCKER_HUB) ? DOCKER_HUB_API : registry->host;
    uint16_t port = registry->port ?: HTTPS_PORT;
    const char *login = find_login(&policy->network, host, port);
    AUTO_JSON *whole = policy_to_json(policy);
    json_t *network = json_object_get(whole, "network");
    AUTO_JSON *json =
        json_pack("{s:s, s:{s:o, s:O, s:O, s:O}, s:o, s:{s:[s*]}}", "tier", "process", "network",
                  "rules", describe_rules(&policy->network, host, port, login), "hosts",
                  json_object_get(network, "hosts"), "ca", json_object_get(network, "ca"), "proxy",
                  json_object_get(network, "proxy"), "secrets",
                  login ? json_pack("{s:{}}", login) : json_object(), "files", "read",
                  path_within(skopeo, "/usr") ? NULL : skopeo);
    return json ? policy_from_json(json, derived, err) : fail_memory(err);
}
