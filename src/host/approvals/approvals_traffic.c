/* Traffic that must ask: by a rule, because its host is unlisted, or because of its role or its
 * tools. */
#include "host/approvals/approvals_internal.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

/* Describes the rules that hold QUESTION by their methods and paths, because their places in a file
 * may change. */
static json_t *asking_rules(const struct policy *policy, const struct question *question,
                            bool by_role)
{
    AUTO_JSON *rules = json_array();
    for (size_t i = 0; i < policy->network.rule_count; i++) {
        const struct rule *rule = &policy->network.rules[i];
        bool asks = rule->action == ACTION_ASK || (by_role && rule->role == ROLE_ACTION);
        if (asks && rule_matches(rule, question) &&
            json_array_append_new(rules, json_pack("{s:o, s:o}", "methods",
                                                   json_from_strlist(&rule->methods), "paths",
                                                   json_from_strlist(&rule->paths))) < 0)
            return NULL;
    }
    return json_incref(rules);
}

/* A fallback rule stands for all that nobody has listed, so an approval covers only a part of it:
 * the path up to the end of the segment in which the pattern has its first star. */
static json_t *approved_part(const struct rule *rule, const char *path)
{
    for (size_t i = 0; i < rule->paths.count; i++) {
        size_t fixed = strcspn(rule->paths.items[i], "*");
        if (path_matches(rule->paths.items[i], path) && fixed <= strlen(path))
            return json_stringn(path, fixed + strcspn(path + fixed, "/"));
    }
    return json_string(path);
}

/* What an approval of TRAFFIC would let through from then on. A push gets a grant for its own refs,
 * so that approving one branch does not approve the next; and so do tools. */
static json_t *grant_for(const struct policy *policy, const struct traffic *traffic,
                         const struct decision *decision, bool by_role)
{
    const struct question *question = &traffic->question;
    if (!decision->rule && question->method && traffic->tools.count == 0)
        return json_pack("{s:s, s:s, s:i}", "kind", "host", "host", question->host, "port",
                         question->port);
    json_t *push = traffic->push_refs.count == 0
                       ? json_null()
                       : json_pack("{s:o, s:o}", "path", json_lossy(question->target), "refs",
                                   json_from_strlist(&traffic->push_refs));
    bool is_partial = decision->rule && decision->rule->is_fallback;
    json_t *under = is_partial ? approved_part(decision->rule, question->target) : NULL;
    if (is_partial && !under) {
        json_decref(push);
        return NULL;
    }
    AUTO_JSON *grant =
        json_pack("{s:s, s:s, s:i, s:b, s:o, s:s?, s:b, s:o, s:o*}", "kind", "traffic", "host",
                  question->host, "port", question->port, "tunnel", !question->method, "rules",
                  asking_rules(policy, question, by_role), "secret", decision->secret,
                  "after_source", by_role, "push", push, "under", under);
    if (traffic->tools.count > 0 &&
        json_object_update_new(grant, json_pack("{s:o, s:o}", "path", json_lossy(question->target),
                                                "tools", json_from_strlist(&traffic->tools))) < 0)
        return NULL;
    return json_incref(grant);
}

/* The index of ITEM in LIST, or the size of LIST if ITEM is not in it. */
static size_t place_in(const json_t *list, const json_t *item)
{
    size_t place = 0;
    while (place < json_array_size(list) && !json_equal(json_array_get(list, place), item))
        place++;
    return place;
}

static bool is_approved(const struct approvals *approvals, const json_t *grant)
{
    return json_array_get(approvals->traffic, place_in(approvals->traffic, grant)) != NULL;
}

static json_t *ticket_for(json_t *grant, const char *action)
{
    return json_pack("[O, o]", grant, json_lossy(action));
}

static bool spend_ticket(struct approvals *approvals, const struct hold_request *wanted)
{
    AUTO_JSON *ticket = ticket_for(wanted->grant, wanted->action);
    return json_array_remove(approvals->once_tickets, place_in(approvals->once_tickets, ticket)) ==
           0;
}

/* The broker's copy of the policy may still have a --once rule that has been spent. So the decision
 * is made again here, and again when held traffic is released. */
static int decide(const struct approvals *approvals, const struct traffic *traffic,
                  struct decision *decision, struct error *why)
{
    *decision = policy_decide(approvals->context->policy, &traffic->question);
    if (decision->action == ACTION_DENY) {
        AUTO_BUF struct buf text = { 0 };
        decision_explain(decision, &traffic->question, &text);
        return fail(why, -EACCES, "%s", buf_text(&text));
    }
    if (traffic->secret && !(decision->secret && text_equal(decision->secret, traffic->secret)))
        return fail(why, -EACCES, "the secret %s is no longer granted for %s", traffic->secret,
                    traffic->question.host);
    decision->reads_source |= traffic->reads_source;
    decision->acts |= traffic->acts;
    return 0;
}

/* The last step before traffic is sent. That the box has read from a source is stored first, so
 * that a restart cannot forget it. */
static int let_pass(struct approvals *approvals, const struct traffic *traffic,
                    const struct decision *decision, struct error *why)
{
    const struct monitor_context *context = approvals->context;
    if (decision->reads_source && !approvals->stored.has_read_source) {
        const struct box_approvals marked = { true, approvals->stored.grants };
        json_t *fields = json_pack("{s:s}", "host", traffic->question.host);
        if (audit_record(context->audit, "read_source", SOURCE_HOST, fields, why) < 0 ||
            box_approvals_write(context->box, &marked, why) < 0) {
            say("%s", why->text);
            return fail(why, -EIO, "the request cannot be put on record, so it is refused");
        }
        approvals->stored = marked;
    }
    if (grants_spend(context->policy, &traffic->question))
        event_active(approvals->policy_change, EV_WRITE, 0);
    return 0;
}

/* The method, path, pushed refs and preview, which tell two held requests with one grant apart. */
static char *action_of(const struct traffic *traffic, const char *preview)
{
    const struct question *question = &traffic->question;
    AUTO_BUF struct buf action = { 0 };
    if (question->method)
        buf_printf(&action, "%s %s", question->method, question->target ? question->target : "");
    for (size_t i = 0; i < traffic->push_refs.count; i++) {
        const char *ref = traffic->push_refs.items[i];
        buf_printf(&action, " %zu:%s", strlen(ref), ref);
    }
    buf_printf(&action, "\n%s", preview);
    return buf_take(&action);
}

/* Succeeds if TRAFFIC may pass, and also if it is now held. */
static int pass_or_hold(struct approvals *approvals, struct traffic *traffic, struct error *why)
{
    struct decision decision;
    TRY(decide(approvals, traffic, &decision, why));
    bool by_role = decision.acts && approvals->stored.has_read_source;
    if (decision.action != ACTION_ASK && !by_role && traffic->tools.count == 0)
        return let_pass(approvals, traffic, &decision, why);

    AUTO_JSON *grant = grant_for(approvals->context->policy, traffic, &decision, by_role);
    AUTO_BUF struct buf preview = { 0 };
    if (text_escape(&preview, traffic->preview, traffic->preview_len, ESCAPE_LINE) < 0)
        return fail_memory(why);
    AUTO_FREE char *action = action_of(traffic, buf_text(&preview));
    const struct hold_request wanted = { grant, action, traffic,
                                         preview.len ? preview.data : NULL };
    if (is_approved(approvals, grant) || spend_ticket(approvals, &wanted))
        return let_pass(approvals, traffic, &decision, why);
    if (!grant || !action)
        return fail_memory(why);
    TRY(approvals_hold(approvals, &wanted, &traffic->held, why));
    TAILQ_INSERT_TAIL(&traffic->held->waiting, traffic, entry);
    return 0;
}

void approvals_decide(struct approvals *approvals, struct traffic *traffic)
{
    struct error why = { 0 };
    int result = pass_or_hold(approvals, traffic, &why);
    if (!traffic->held)
        traffic->on_answer(traffic->owner, result == 0, why.text);
}

/* The held request stays, so that a client which gave up finds its answer when it tries again. */
void approvals_withdraw(struct traffic *traffic)
{
    if (traffic->held)
        TAILQ_REMOVE(&traffic->held->waiting, traffic, entry);
    traffic->held = NULL;
}

int traffic_allow_once(const struct held *held, struct error *err)
{
    json_t *ticket = ticket_for(held->grant, held->action);
    return json_array_append_new(held->approvals->once_tickets, ticket) < 0 ? fail_memory(err) : 0;
}

void traffic_settle(struct held *held, const struct answer *answer)
{
    /* The queue is read anew after each callback, which may have withdrawn other traffic. */
    for (struct traffic *traffic; (traffic = TAILQ_FIRST(&held->waiting));) {
        approvals_withdraw(traffic);
        if (answer->approved)
            approvals_decide(held->approvals, traffic);
        else
            traffic->on_answer(traffic->owner, false, answer->text);
    }
}

bool traffic_is_covered(const struct held *held)
{
    if (!held->action)
        return false;
    if (is_approved(held->approvals, held->grant))
        return true;
    /* A fallback rule holds only what no other rule decides. */
    if (!grant_is(held->grant, "host") && !json_object_get(held->grant, "under"))
        return false;
    const struct network_policy *network = &held->approvals->context->policy->network;
    for (size_t i = 0; i < network->rule_count; i++)
        if (rule_opens(&network->rules[i], held->grant))
            return true;
    return false;
}
