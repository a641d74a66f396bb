#include "lib/policy/decide.h"

#include "lib/base/text.h"
#include "lib/policy/host.h"

/* The path without its query, in each form that a server may read it in. */
struct request_path {
    char *sent;
    char *decoded;
    char *folded;
    char *folded_with_slash;
};

static void request_path_free(struct request_path *path)
{
    free(path->sent);
    free(path->decoded);
    free(path->folded);
    free(path->folded_with_slash);
}

static bool request_path_read(const char *target, struct request_path *path)
{
    path->sent = strndup(target, strcspn(target, "?"));
    if (!path->sent || !(path->decoded = strdup(path->sent)) ||
        !(path->folded = strdup(path->sent)))
        return false;
    path_decode(path->decoded);
    path_fold(path->folded);
    path->folded_with_slash = text_format("%s/", path->folded);
    return path->folded_with_slash != NULL;
}

static bool method_listed(const struct rule *rule, const char *method, bool loosely)
{
    for (size_t i = 0; i < rule->methods.count; i++)
        if ((loosely ? strcasecmp : strcmp)(rule->methods.items[i], method) == 0)
            return true;
    return rule->methods.count == 0;
}

static bool matches_other_spelling(const char *written, const struct request_path *path)
{
    char pattern[PATTERN_MAX + 1];
    if (text_copy(pattern, sizeof pattern, written) < 0)
        return false;
    path_decode(pattern);
    if (path_matches(pattern, path->decoded))
        return true;
    path_fold(pattern);
    return path_matches(pattern, path->folded) || path_matches(pattern, path->folded_with_slash);
}

static bool path_listed(const struct rule *rule, const struct request_path *path, bool loosely)
{
    for (size_t i = 0; i < rule->paths.count; i++)
        if (path_matches(rule->paths.items[i], path->sent) ||
            (loosely && matches_other_spelling(rule->paths.items[i], path)))
            return true;
    return rule->paths.count == 0;
}

/* To allow a request, a rule must match it exactly as sent. To restrict it, a rule only needs to
 * match LOOSELY, that is, in any form in which a server may read the request. */
static bool matches(const struct rule *rule, const struct question *question,
                    const struct request_path *path, bool loosely)
{
    if (!question->method)
        return !rule_inspects(rule) && (rule->tunnel || loosely);
    return method_listed(rule, question->method, loosely) && path_listed(rule, path, loosely);
}

/* Updates DECISION with one rule. An ask rule that only restricts the request goes to *ASKING
 * instead, because it must not turn a refusal into a question. */
static void apply_rule(struct decision *decision, const struct rule **asking,
                       const struct rule *rule, const struct question *question,
                       const struct request_path *path)
{
    if (!matches(rule, question, path, true))
        return;
    decision->reads_source |= rule->role == ROLE_SOURCE;
    decision->acts |= rule->role == ROLE_ACTION;
    if (rule->secret && !decision->secret)
        decision->guard = rule;
    bool grants = !rule->only_narrows && matches(rule, question, path, false);
    if (!grants && rule->action == ACTION_ASK && !*asking)
        *asking = rule;
    if (!grants && rule->action != ACTION_DENY)
        return;
    decision->is_private |= rule->is_private;
    bool gives_secret = grants && rule->secret;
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
    AUTO(request_path_free) struct request_path path = { 0 };
    if (!request_path_read(target, &path) || target_check(target, NULL) < 0)
        return (struct decision){ .action = ACTION_DENY };

    struct decision decision = { .action = policy->network.unlisted };
    const struct rule *asking = NULL, *fallback = NULL, *binding = NULL;
    bool inspected = false;
    for (size_t i = 0; i < policy->network.rule_count; i++) {
        const struct rule *rule = &policy->network.rules[i];
        if (rule_covers(rule, question->host, question->port)) {
            if (!rule->is_fallback)
                apply_rule(&decision, &asking, rule, question, &path);
            else if (matches(rule, question, &path, false))
                fallback = rule;
            inspected |= rule_inspects_port(rule, question->port);
        }
        if (rule->protocol && question->port != SSH_PORT &&
            host_matches(rule->host, question->host))
            binding = rule;
    }
    if (fallback && !decision.rule) {
        decision.rule = fallback;
        decision.action = ACTION_ASK;
    }
    if (!question->method && binding && !(decision.action == ACTION_DENY && decision.rule))
        return (struct decision){ .action = ACTION_DENY, .rule = binding };
    /* A tunnel would bypass rules about methods or paths, so it is denied and never asked about. */
    if (!question->method && inspected && decision.action != ACTION_DENY)
        return (struct decision){ .action = ACTION_DENY };
    if (decision.action == ACTION_DENY)
        return (struct decision){ .action = ACTION_DENY, .rule = decision.rule };
    if (asking && decision.action == ACTION_ALLOW) {
        decision.rule = asking;
        decision.action = ACTION_ASK;
    }
    return decision;
}

bool rule_matches(const struct rule *rule, const struct question *question)
{
    /* Test it as a deny rule, because those match however a server might read the request. */
    struct rule only = *rule;
    only.action = ACTION_DENY;
    const struct policy alone = { .network = { .rules = &only, .rule_count = 1 } };
    return policy_decide(&alone, question).rule != NULL;
}

bool rule_is_once(const struct rule *rule)
{
    return rule->origin && text_after(rule->origin, ONCE_ORIGIN);
}

bool rule_opens_place(const struct rule *rule, const char *host, uint16_t port)
{
    return rule->action == ACTION_ALLOW && !rule_is_once(rule) && !rule->only_narrows &&
           !rule->tunnel && rule->methods.count == 0 && rule->paths.count == 0 &&
           rule_covers(rule, host, port);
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
    if (decision->action == ACTION_DENY && decision->rule->action != ACTION_DENY)
        return buf_printf(
            out,
            "is refused: a tunnel's bytes pass unread, and the rule for %s (%s) has a "
            "protocol, which binds every port of that host",
            decision->rule->host, decision->rule->origin);
    buf_printf(out, "%s by the rule for %s (%s)", verdicts[decision->action], decision->rule->host,
               decision->rule->origin);
    if (decision->action == ACTION_DENY)
        buf_add_text(out, "; a deny rule always wins, so narrow or remove it");
    return out->failed;
}
