/* Authorizes an exchange: first by the policy, then by the monitor's decision. Until both allow it,
 * no name is resolved and no byte is sent. */
#include "confined/broker/exchange.h"
#include "confined/broker/pool.h"
#include "lib/base/text.h"
#include "lib/http/credential.h"
#include "lib/policy/decide.h"

static bool has_rule_for(const struct policy *policy, const struct authority *dest)
{
    for (size_t i = 0; i < policy->network.rule_count; i++)
        if (rule_covers(&policy->network.rules[i], dest->host, dest->port))
            return true;
    return false;
}

static int answer_no_tunnel(struct exchange *exchange)
{
    bool is_listed = has_rule_for(&exchange->broker->policy, &exchange->dest);
    TRY(exchange_answer(exchange, is_listed ? ANSWER_INSPECT : ANSWER_UNLISTED));
    stream_close(&exchange->client);
    return 0;
}

static bool same_secret(const char *one, const char *other)
{
    return one && other ? text_equal(one, other) : one == other;
}

/* True if a request that was decided as SHOWN gains no right when a server reads it as HIDDEN. If
 * HIDDEN may be held for approval, it does gain: a person would be told the wrong method. */
static bool gains_nothing(const struct decision *shown, const struct decision *hidden)
{
    return hidden->action == ACTION_ALLOW && !hidden->acts &&
           (!hidden->reads_source || shown->reads_source) &&
           same_secret(hidden->secret, shown->secret) &&
           same_secret(hidden->guard ? hidden->guard->secret : NULL,
                       shown->guard ? shown->guard->secret : NULL);
}

/* Many servers obey a method-override header in place of the request's method. */
static bool hides_method(const struct exchange *exchange, const struct question *question,
                         const struct decision *shown)
{
    static const char *const headers[] = { "x-http-method-override", "x-http-method",
                                           "x-method-override", NULL };
    const struct http_head *request = &exchange->request;
    for (size_t i = 0; i < request->field_count; i++) {
        const struct http_field *field = &request->fields[i];
        if (!http_name_among(field->name, headers))
            continue;
        struct question hidden = *question;
        hidden.method = field->value;
        struct decision decision = policy_decide(&exchange->broker->policy, &hidden);
        if (!http_is_method(field->value) || !gains_nothing(shown, &decision))
            return true;
    }
    return false;
}

static bool is_read_method(const char *method)
{
    return text_equal(method, "GET") || text_equal(method, "HEAD") ||
           text_equal(method, "OPTIONS") || text_equal(method, "TRACE");
}

/* True if one approval would cover both decisions. */
static bool are_held_alike(const struct decision *shown, const struct decision *hidden)
{
    return hidden->rule == shown->rule && hidden->action == shown->action &&
           hidden->acts == shown->acts && hidden->reads_source == shown->reads_source &&
           same_secret(hidden->secret, shown->secret);
}

/* With a body or a WebSocket, a method such as GET sends data. Such a request is allowed only where
 * POST, PUT or PATCH would be. */
static bool hides_upload(const struct exchange *exchange, const struct question *question,
                         const struct decision *shown)
{
    static const char *const senders[] = { "POST", "PUT", "PATCH" };
    if (!question->method || !is_read_method(question->method) ||
        (exchange->upload.ended && !http_is_websocket(&exchange->request)))
        return false;
    for (size_t i = 0; i < COUNT(senders); i++) {
        struct question hidden = *question;
        hidden.method = senders[i];
        struct decision decision = policy_decide(&exchange->broker->policy, &hidden);
        if (gains_nothing(shown, &decision) || are_held_alike(shown, &decision))
            return false;
    }
    return true;
}

static int copy_text(char **copy, const char *text)
{
    *copy = text ? strdup(text) : NULL;
    return text && !*copy ? -ENOMEM : 0;
}

static int keep_decision(struct exchange *exchange, const struct decision *decision)
{
    const struct secret_use *use =
        decision->secret ? policy_secret(&exchange->broker->policy, decision->secret) : NULL;
    exchange->is_private = decision->is_private;
    exchange->is_by_wildcard = decision->rule && decision->rule->host[0] == '*';
    exchange->asks = decision->action == ACTION_ASK;
    exchange->report.reads_source = decision->reads_source;
    exchange->report.acts = decision->acts;
    TRY(copy_text(&exchange->rule, decision->rule ? decision->rule->origin : NULL));
    TRY(copy_text(&exchange->secret, decision->secret));
    TRY(copy_text(&exchange->secret_header, use ? use->header : NULL));
    /* By secret too: a server that lost track of its replies must not send an unscrubbed one. */
    exchange->pool_key =
        text_format("%s %u %d %d %s", exchange->dest.host, exchange->dest.port, exchange->secure,
                    exchange->is_private, exchange->secret ? exchange->secret : "");
    return exchange->pool_key ? 0 : -ENOMEM;
}

static int refuse_upload(struct exchange *exchange, const struct question *question)
{
    bool is_websocket = http_is_websocket(&exchange->request);
    return exchange_refuse(exchange,
                           "the %s request to %s is refused: %s sends data as a POST does, and no "
                           "rule allows that there unasked; %s, or allow POST for that path, with "
                           "the same secret if it has one",
                           question->method, question->host,
                           is_websocket ? "a WebSocket" : "its body",
                           is_websocket ? "use plain requests" : "leave the body out");
}

static int refuse_denied(struct exchange *exchange, const struct decision *decision,
                         const struct question *question)
{
    AUTO_BUF struct buf why = { 0 };
    TRY(decision_explain(decision, question, &why));
    uint16_t port = question->port == HTTPS_PORT ? 0 : question->port;
    if (!decision->rule && question->method && target_check(question->target, NULL) == 0)
        exchange->request_command = text_format("cordon request host %s --why \"REASON\"",
                                                authority_format(question->host, port).text);
    return exchange_refuse(exchange, "%s", buf_text(&why));
}

/* The name of a header that would put another account's credential to use, or NULL. */
static const char *foreign_credential(const struct exchange *exchange, const char *secret)
{
    const struct secret_use *use = policy_secret(&exchange->broker->policy, secret);
    const char *placeholder = strmap_get(&exchange->broker->placeholders, secret);
    bool has_basic = false;
    for (size_t i = 0; i < exchange->request.field_count; i++) {
        const struct http_field *field = &exchange->request.fields[i];
        if (!is_credential_header(field->name, use ? use->header : NULL))
            continue;
        enum credential_kind kind =
            placeholder ? credential_read(field->value, placeholder).kind : CREDENTIAL_FOREIGN;
        if (kind == CREDENTIAL_FOREIGN || (kind == CREDENTIAL_BASIC && has_basic))
            return field->name;
        has_basic |= kind == CREDENTIAL_BASIC;
    }
    return NULL;
}

/* Only the pull of an image may reach any host. It sends a registry the token that its login
 * earned, so there a request with another credential passes, without the secret. */
static bool sends_own_token(const struct exchange *exchange, const struct decision *decision)
{
    const struct network_policy *network = &exchange->broker->policy.network;
    for (size_t i = 0; decision->guard && i < network->rule_count; i++)
        if (network->rules[i].action == ACTION_ALLOW &&
            text_equal(network->rules[i].host, ANY_HOST))
            return foreign_credential(exchange, decision->guard->secret) != NULL;
    return false;
}

bool may_be_held(const struct exchange *exchange)
{
    return exchange->asks || exchange->report.acts || exchange->report.held_tools.count > 0;
}

/* An idle connection's address has been checked already, so a single report can ask the monitor
 * both to authorize the request and to record it. */
static int ask_without_hold(struct exchange *exchange)
{
    if (!exchange->request.method || !pool_has(exchange->pool_key))
        return exchange_report(exchange, REPORT_AUTHORIZE, find_route);
    int result = limits_count(exchange);
    return result == 1 ? exchange_report(exchange, REPORT_AUTHORIZE | REPORT_ALLOWED, find_route)
                       : result;
}

static int charge_after_hold(struct exchange *exchange)
{
    return charge_open(exchange, find_route);
}

/* A request that waits for a person must not take up the budget meanwhile. */
int authorize(struct exchange *exchange)
{
    return may_be_held(exchange) ? exchange_report(exchange, REPORT_AUTHORIZE, charge_after_hold)
                                 : charge_open(exchange, ask_without_hold);
}

/* Chooses how much of the request must be read before the monitor is asked. */
static int choose_reading(struct exchange *exchange, const struct question *question)
{
    enum request_content content = !exchange->upload.ended                 ? CONTENT_BODY
                                   : http_is_websocket(&exchange->request) ? CONTENT_WEBSOCKET
                                                                           : CONTENT_NONE;
    struct error why;
    if (policy_inspection(&exchange->broker->policy, question, content, &exchange->inspection,
                          &why) < 0)
        return exchange_refuse(exchange, "%s", why.text);
    if (exchange->inspection.is_known &&
        (content == CONTENT_BODY || text_equal(question->method, "POST")))
        exchange->step = inspect_request;
    else
        exchange->step = may_be_held(exchange) ? describe : authorize;
    return 0;
}

int admit(struct exchange *exchange)
{
    const struct policy *policy = &exchange->broker->policy;
    const struct question question = exchange_question(exchange);
    if (!question.method && !exchange->needs_tunnel &&
        !policy_tunnels(policy, question.host, question.port))
        return answer_no_tunnel(exchange);
    struct decision decision = policy_decide(policy, &question);
    if (sends_own_token(exchange, &decision)) {
        decision.secret = NULL;
        decision.guard = NULL;
    }
    TRY(keep_decision(exchange, &decision));
    if (decision.action == ACTION_DENY)
        return refuse_denied(exchange, &decision, &question);
    if (hides_method(exchange, &question, &decision))
        return exchange_refuse(exchange,
                               "the request to %s is refused: a header overrides its method with "
                               "one that the rules treat otherwise; send that method itself",
                               question.host);
    if (hides_upload(exchange, &question, &decision))
        return refuse_upload(exchange, &question);
    const struct rule *guard = decision.guard;
    const char *header = guard ? foreign_credential(exchange, guard->secret) : NULL;
    if (header)
        return exchange_refuse(exchange,
                               "the request is refused: the rule for %s (%s) has the secret `%s`, "
                               "and the %s header holds something else; send the placeholder "
                               "that this box was given, or no credential",
                               question.host, guard->origin, guard->secret, header);
    return question.method ? choose_reading(exchange, &question) : authorize(exchange);
}
