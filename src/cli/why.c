/* `cordon why`: explaining what a policy decides about a URL. */
#include "cli/policy_scope.h"
#include "cli/verbs.h"
#include "lib/base/text.h"
#include "lib/policy/address.h"
#include "lib/policy/decide.h"
#include "lib/policy/host.h"
#include "lib/policy/inspection.h"

#include <ctype.h>

static const struct scheme {
    const char *prefix;
    uint16_t port; /* 0 if it must be given */
    bool is_http;
    bool is_tls;
    bool is_websocket;
} schemes[] = {
    { "https://", HTTPS_PORT, true, true },
    { "http://", 80, true },
    { "wss://", HTTPS_PORT, true, true, true },
    { "ws://", 80, true, false, true },
    { "ssh://", 22 },
    { "git://", 9418 },
    { "tcp://" },
};

struct query {
    const struct scheme *scheme;
    char method[32];
    struct authority authority;
    struct buf target;
    struct error fault; /* why the URL is refused whatever rule it matches */
    struct inspection inspection;
};

static void query_free(struct query *query)
{
    buf_free(&query->target);
}

static int read_method(const char *text, struct query *query, struct error *err)
{
    bool valid = text[0] && text_copy(query->method, sizeof query->method, text) == 0;
    for (char *at = query->method; *at; at++) {
        valid &= isalpha((unsigned char)*at) || *at == '-';
        *at = (char)toupper((unsigned char)*at);
    }
    return valid ? 0
                 : fail(err, -EINVAL, "'%s' is not a method; write `cordon why POST URL`", text);
}

static int read_url(const char *url, struct query *query, struct error *err)
{
    const char *rest = text_after(url + strcspn(url, ":/"), "://") ? NULL : url;
    query->scheme = &schemes[0];
    for (size_t i = 0; !rest && i < COUNT(schemes); i++) {
        query->scheme = &schemes[i];
        if (strncasecmp(url, schemes[i].prefix, strlen(schemes[i].prefix)) == 0)
            rest = url + strlen(schemes[i].prefix);
    }
    size_t len = rest ? strcspn(rest, "/?#") : 0;
    if (len == 0 || memchr(rest, ' ', len))
        return fail(err, -EINVAL, "write a URL such as https://HOST/PATH, or tcp://HOST:PORT");
    /* An SSH client keeps the user's name to itself until the connection is made. */
    const char *user_end = query->scheme->is_http ? NULL : memrchr(rest, '@', len);
    const char *host = user_end ? user_end + 1 : rest, *path = rest + len;
    if (authority_parse(host, (size_t)(path - host), &query->authority, &query->fault) < 0)
        return 0;
    if (!query->authority.port && !(query->authority.port = query->scheme->port))
        return fail(err, -EINVAL, "a port is missing; write tcp://HOST:PORT");
    buf_printf(&query->target, "%s%.*s", path[0] == '/' ? "" : "/", (int)strcspn(path, "#"), path);
    return query->target.failed ? fail_memory(err) : 0;
}

/* The broker checks each address that a name resolves to. Here only a literal address is checked.
 */
static int check_address(const struct policy *policy, const struct decision *decision,
                         struct query *query)
{
    const char *host = query->authority.host;
    struct address address;
    if (!address_parse(host, &address) || network_mapping(&policy->network, host))
        return 0;
    enum address_kind kind = address_classify(&address);
    if (kind == ADDRESS_PUBLIC || (kind == ADDRESS_PRIVATE && decision->is_private))
        return 0;
    return fail(&query->fault, -EPERM, "%s is %s, which %s", host, address_kind_name(kind),
                kind == ADDRESS_PRIVATE ? "needs `private: true` in its rule" : "no rule opens");
}

static int check_protocol(const struct policy *policy, const struct question *question,
                          struct query *query)
{
    enum request_content content = query->scheme->is_websocket ? CONTENT_WEBSOCKET : CONTENT_NONE;
    if (!question->method)
        return 0;
    return policy_inspection(policy, question, content, &query->inspection, &query->fault);
}

static int explain(const struct decision *decision, const struct question *question,
                   const struct query *query, struct buf *out)
{
    if (query->fault.code && query->inspection.protocol)
        return buf_add_text(out, query->fault.text);
    if (query->fault.code)
        return buf_printf(out, "the URL is refused: %s", query->fault.text);
    decision_explain(decision, question, out);
    if (decision->secret)
        buf_printf(out,
                   query->scheme->is_tls ? ", with the secret '%s'"
                                         : ", but the secret '%s' is sent only over TLS",
                   decision->secret);
    if (query->inspection.is_known)
        buf_printf(out, "; it is read as %s, and may be refused for what it holds",
                   protocol_names[query->inspection.protocol]);
    if (decision->acts && decision->action == ACTION_ALLOW)
        buf_add_text(out, "; it asks once the box has read from a `role: source` rule");
    return out->failed;
}

static int answer(struct call *call, struct error *err)
{
    char *const *words = call->operands.items;
    AUTO(query_free) struct query query = { 0 };
    AUTO(policy_free) struct policy policy = { 0 };
    TRY(read_method(words[1] ? words[0] : "GET", &query, err));
    TRY(read_url(words[1] ? words[1] : words[0], &query, err));
    TRY(policy_scope_gather(call, &policy, err));

    const struct question question = { query.authority.host, query.authority.port,
                                       query.scheme->is_http ? query.method : NULL,
                                       buf_text(&query.target) };
    struct decision decision = { .action = ACTION_DENY };
    if (!query.fault.code)
        decision = policy_decide(&policy, &question);
    if (decision.action != ACTION_DENY && (check_address(&policy, &decision, &query) < 0 ||
                                           check_protocol(&policy, &question, &query) < 0))
        decision = (struct decision){ .action = ACTION_DENY };
    AUTO_BUF struct buf reason = { 0 }, shown = { 0 };
    if (explain(&decision, &question, &query, &reason) < 0 ||
        text_escape(&shown, reason.data, reason.len, ESCAPE_LINE) < 0)
        return fail_memory(err);
    bool allowed = decision.action == ACTION_ALLOW;
    AUTO_JSON *report = json_pack(
        "{sb ss so ss? ss}", "allowed", allowed, "action", rule_action_names[decision.action],
        "rule", json_lossy(decision.rule ? decision.rule->origin : NULL), "secret",
        query.scheme->is_tls ? decision.secret : NULL, "reason", shown.data);
    if (call->json)
        TRY(json_print(report, err));
    else
        puts(shown.data);
    return allowed ? 0 : EXIT_REFUSED;
}

int verb_why(char **argv)
{
    AUTO(policy_flags_free) struct policy_flags flags = { 0 };
    struct call call = { answer, NEEDS_WORKSPACE, &flags, .failure_code = EXIT_USAGE };
    const struct usage usage = {
        .synopsis = "cordon why [OPTIONS] [METHOD] URL",
        .summary = "Name the rule that decides a request. Exit 0 if it is allowed unasked, else 1.",
        .groups = { { policy_options, &flags }, { policy_scope_options, &call } },
        .min_operands = 1,
        .max_operands = 2,
    };
    return call_perform(&call, &usage, argv);
}
