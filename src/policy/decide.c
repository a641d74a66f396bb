#include "policy/decide.h"

#include "base/text.h"
#include "policy/host.h"

struct request_path {
    char *sent; /* without the query */
    char *decoded;
};

static bool covers(const struct rule *rule, const char *host, uint16_t port)
{
    return rule->port == port && host_matches(rule->host, host);
}

static bool method_listed(const struct rule *rule, const char *method, bool loosely)
{
    for (size_t i = 0; i < rule->methods.count; i++)
        if ((loosely ? strcasecmp : strcmp)(rule->methods.items[i], method) == 0)
            return true;
    return rule->methods.count == 0;
}

static bool path_listed(const struct rule *rule, const struct request_path *path, bool loosely)
{
    for (size_t i = 0; i < rule->paths.count; i++) {
        if (path_matches(rule->paths.items[i], path->sent))
            return true;
        char decoded[PATTERN_MAX + 1];
        if (loosely && text_copy(decoded, sizeof decoded, rule->paths.items[i]) == 0) {
            path_decode(decoded);
            if (path_matches(decoded, path->decoded))
                return true;
        }
    }
    return rule->paths.count == 0;
}

/* What grants must match as it was sent. What restricts matches LOOSELY, as a server may read it.
 */
static bool matches(const struct rule *rule, const struct question *question,
                    const struct request_path *path, bool loosely)
{
    if (!question->method)
        return !rule_inspects(rule) && (rule->tunnel || loosely);
    return method_listed(rule, question->method, loosely) && path_listed(rule, path, loosely);
}

static void weigh(struct decision *decision, const struct rule *rule,
                  const struct question *question, const struct request_path *path)
{
    if (!matches(rule, question, path, true))
        return;
    decision->reads_source |= rule->role == ROLE_SOURCE;
    decision->acts |= rule->role == ROLE_ACTION;
    if (rule->secret && !decision->secret)
        decision->guard = rule;
    bool exactly = matches(rule, question, path, false);
    if (!exactly && rule->action == ACTION_ALLOW)
        return;
    decision->is_private |= rule->is_private;
    bool gives_secret = exactly && rule->secret;
    if (gives_secret) {
        decision->secret = rule->secret;
        decision->guard = rule;
    }
    if (!decision->rule || rule->action > decision->action ||
        (rule->action == decision->action && gives_secret)) {
        decision->rule = rule;
        decision->action = rule->action;
    }
}

struct decision policy_decide(const struct policy *policy, const struct question *question)
{
    const char *target = question->method && question->target ? question->target : "/";
    AUTO_FREE char *sent = strndup(target, strcspn(target, "?"));
    AUTO_FREE char *decoded = sent ? strdup(sent) : NULL;
    if (!decoded || target_check(target, NULL) < 0)
        return (struct decision){ .action = ACTION_DENY };
    path_decode(decoded);

    struct decision decision = { .action = policy->network.unlisted };
    bool inspected = false;
    for (size_t i = 0; i < policy->network.rule_count; i++) {
        const struct rule *rule = &policy->network.rules[i];
        if (covers(rule, question->host, question->port)) {
            weigh(&decision, rule, question, &(struct request_path){ sent, decoded });
            inspected |= rule_inspects(rule);
        }
    }
    /* Not even an approval may carry unread bytes past a rule about methods or paths. */
    if (!question->method && inspected && decision.action != ACTION_DENY)
        return (struct decision){ .action = ACTION_DENY };
    if (decision.action == ACTION_DENY)
        return (struct decision){ .action = ACTION_DENY, .rule = decision.rule };
    return decision;
}

bool policy_tunnels(const struct policy *policy, const char *host, uint16_t port)
{
    for (size_t i = 0; i < policy->network.rule_count; i++) {
        const struct rule *rule = &policy->network.rules[i];
        if (rule->tunnel && rule->action != ACTION_DENY && covers(rule, host, port))
            return true;
    }
    return false;
}

static int explain_unlisted(const struct question *question, struct buf *out)
{
    if (!question->method)
        return buf_printf(out,
                          "is refused: no rule allows a tunnel there; add {host: \"%s\", port: %u, "
                          "tunnel: true} to network.rules",
                          question->host, question->port);
    uint16_t port = question->port == HTTPS_PORT ? 0 : question->port;
    return buf_printf(out,
                      "is refused: no rule allows it (network.unlisted is deny); run with --allow "
                      "%s, or add a rule to network.rules",
                      authority_format(question->host, port).text);
}

int decision_explain(const struct decision *decision, const struct question *question,
                     struct buf *out)
{
    static const char *const verdicts[] = { "is allowed", "needs approval", "is denied" };
    const char *target = question->method && question->target ? question->target : "";
    buf_printf(out, "%s %s", question->method ? question->method : "a connection to",
               authority_format(question->host, question->port).text);
    text_escape(out, target, strcspn(target, "?"), ESCAPE_LINE);
    buf_add_text(out, " ");

    struct error fault;
    if (decision->action == ACTION_DENY && target[0] && target_check(target, &fault) < 0)
        return buf_printf(out, "is refused: %s; send the path in its plain form", fault.text);
    if (!decision->rule && decision->action == ACTION_ASK)
        return buf_add_text(out, "needs approval: no rule matches, and network.unlisted is ask");
    if (!decision->rule)
        return explain_unlisted(question, out);
    buf_printf(out, "%s by the rule for %s (%s)", verdicts[decision->action], decision->rule->host,
               decision->rule->origin);
    if (decision->action == ACTION_DENY)
        buf_add_text(out, "; a deny rule always wins, so narrow or remove it");
    return out->failed;
}
