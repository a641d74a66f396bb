#include "lib/policy/inspection.h"

#include "lib/base/text.h"
#include "lib/policy/host.h"
#include "lib/policy/operations.h"

#include <ctype.h>

struct request {
    const struct policy *policy;
    const struct question *question;
    enum request_content content;
    const char *path;
};

static bool binds(const struct rule *rule, const char *host)
{
    return rule->protocol != PROTOCOL_NONE && host_matches(rule->host, host);
}

static bool is_method(const struct request *request, const char *method)
{
    return text_equal(request->question->method, method);
}

static bool only_looks(const struct request *request)
{
    return request->content == CONTENT_NONE &&
           (is_method(request, "GET") || is_method(request, "HEAD") ||
            is_method(request, "OPTIONS"));
}

/* If several rules bind a host, the one with the highest of these values decides. */
enum match {
    MATCH_NONE,
    MATCH_HARMLESS, /* it can carry nothing to read */
    MATCH_READABLE,
    MATCH_UNREADABLE,
    MATCH_AMBIGUOUS, /* two protocols know the path, and the server may read it as either */
};

static const char *const refusals[] = {
    [MATCH_NONE] = "Cordon cannot read requests to that path; to let them pass unread and "
                   "uncounted, add a rule whose `paths` name it",
    [MATCH_UNREADABLE] = "Cordon cannot read this form of the request; send it as a POST, to the "
                         "path in its plain spelling",
    [MATCH_AMBIGUOUS] = "two protocols there know that path; give the `mcp` rule `paths` that "
                        "leave it out",
};

/* Some servers take a request's fields from its query, so even a GET is harmless only with none. */
static enum match match_model(const struct request *request, enum protocol protocol)
{
    enum operation_kind kind = operation_kind_of(protocol, request->path);
    if (kind == OPERATION_LISTS && only_looks(request))
        return MATCH_HARMLESS;
    if (kind != OPERATION_POSTS && kind != OPERATION_CONVERSES)
        return operation_resembles(protocol, request->path) ? MATCH_UNREADABLE : MATCH_NONE;
    if (request->content == CONTENT_WEBSOCKET)
        return kind == OPERATION_CONVERSES && is_method(request, "GET") ? MATCH_READABLE
                                                                        : MATCH_UNREADABLE;
    if (is_method(request, "POST"))
        return MATCH_READABLE;
    return only_looks(request) && !strchr(request->question->target, '?') ? MATCH_HARMLESS
                                                                          : MATCH_UNREADABLE;
}

/* MCP fixes no path, so the rule's own paths are the known ones, in any spelling and on any
 * port. */
static enum match match_mcp(const struct request *request, const struct rule *rule)
{
    const struct rule paths = { .host = rule->host,
                                .port = request->question->port,
                                .paths = rule->paths };
    if (!rule_matches(&paths, request->question))
        return MATCH_NONE;
    return request->content == CONTENT_WEBSOCKET ? MATCH_UNREADABLE : MATCH_READABLE;
}

/* A pattern with a star names paths only if its fixed part says more than the API's version, and if
 * it leaves out the protocol's own operations. */
static bool is_specific(const struct request *request, const char *pattern)
{
    const char *last = NULL,
               *starred = NULL; /* the last whole segment, and the one with the star */
    for (const char *at = pattern; *at != '*'; at++) {
        if (!*at)
            return true;
        if (*at == '/') {
            last = starred;
            starred = at;
        }
    }
    if (!last || (last[1] == 'v' && isdigit((unsigned char)last[2])) || text_after(last, "/api/"))
        return false;
    const struct network_policy *network = &request->policy->network;
    for (size_t i = 0; i < network->rule_count; i++) {
        const struct rule *rule = &network->rules[i];
        if (binds(rule, request->question->host) && rule->protocol != PROTOCOL_MCP &&
            operation_is_matched(rule->protocol, pattern))
            return false;
    }
    return true;
}

static bool names_path(const struct request *request, const struct rule *rule)
{
    if (rule->only_narrows || rule->is_fallback || !rule_matches(rule, request->question))
        return false;
    for (size_t i = 0; i < rule->paths.count; i++)
        if (path_matches(rule->paths.items[i], request->path) &&
            is_specific(request, rule->paths.items[i]))
            return true;
    return false;
}

static int refuse(const struct request *request, const struct rule *rule, enum match match,
                  struct error *why)
{
    const struct question *question = request->question;
    AUTO_BUF struct buf path = { 0 };
    text_escape(&path, request->path, strlen(request->path), ESCAPE_LINE);
    return fail(why, -EACCES, "%s %s%.300s is refused: the host speaks %s (%.200s), and %s",
                question->method, authority_format(question->host, question->port).text,
                buf_text(&path), protocol_names[rule->protocol], rule->origin, refusals[match]);
}

int policy_inspection(const struct policy *policy, const struct question *question,
                      enum request_content content, struct inspection *inspection,
                      struct error *why)
{
    *inspection = (struct inspection){ PROTOCOL_NONE };
    if (!policy_inspects(policy))
        return 0;
    AUTO_FREE char *path = strndup(question->target, strcspn(question->target, "?"));
    if (!path)
        return fail_memory(why);
    const struct request request = { policy, question, content, path };
    const struct rule *binding = NULL;
    enum match best = MATCH_NONE;
    bool is_named = false;
    for (size_t i = 0; i < policy->network.rule_count; i++) {
        const struct rule *rule = &policy->network.rules[i];
        is_named = is_named || names_path(&request, rule);
        if (!binds(rule, question->host))
            continue;
        enum match match = rule->protocol == PROTOCOL_MCP ? match_mcp(&request, rule)
                                                          : match_model(&request, rule->protocol);
        if (match == MATCH_READABLE && best == MATCH_READABLE &&
            rule->protocol != binding->protocol)
            match = MATCH_AMBIGUOUS;
        if (!binding || match > best) {
            binding = rule;
            best = match;
        }
    }
    if (!binding)
        return 0;
    *inspection = (struct inspection){ binding->protocol, best == MATCH_READABLE };
    bool passes = best == MATCH_NONE ? is_named : best <= MATCH_READABLE;
    return passes ? 0 : refuse(&request, binding, best, why);
}

bool policy_tunnels(const struct policy *policy, const char *host, uint16_t port)
{
    for (size_t i = 0; i < policy->network.rule_count; i++) {
        const struct rule *rule = &policy->network.rules[i];
        if (rule->tunnel && rule->action != ACTION_DENY && !rule->only_narrows &&
            rule_covers(rule, host, port))
            return true;
    }
    return false;
}
