/* Traffic that must ask: by a rule, because its host is unlisted, or because of its role. */
#include "host/approvals/approvals_internal.h"
#include "lib/base/say.h"
#include "lib/base/text.h"

/* One request or tunnel that has not been sent. */
struct waiter {
    TAILQ_ENTRY(waiter) entry;
    const struct held *held;
    struct traffic traffic; /* its strings lie in `strings` */
    struct strlist strings;
    approval_answer *on_answer;
    void *owner;
};

static void waiter_free(struct waiter **waiter)
{
    if (!*waiter)
        return;
    strlist_free(&(*waiter)->traffic.push_refs);
    strlist_free(&(*waiter)->strings);
    free(take_ptr(waiter));
}

static const char *keep_string(struct waiter *waiter, const char *text)
{
    struct strlist *strings = &waiter->strings;
    return text && strlist_add(strings, text) == 0 ? strings->items[strings->count - 1] : NULL;
}

static struct waiter *waiter_new(const struct traffic *traffic)
{
    const struct question *question = &traffic->question;
    AUTO(waiter_free) struct waiter *waiter = calloc(1, sizeof *waiter);
    if (!waiter)
        return NULL;
    waiter->traffic = (struct traffic){
        .question = { keep_string(waiter, question->host), question->port,
                      keep_string(waiter, question->method),
                      keep_string(waiter, question->target) },
        .secret = keep_string(waiter, traffic->secret),
        .reads_source = traffic->reads_source,
        .acts = traffic->acts,
    };
    strlist_add_all(&waiter->traffic.push_refs, traffic->push_refs.items);
    bool failed = waiter->strings.failed || waiter->traffic.push_refs.failed;
    return failed ? NULL : take_ptr(&waiter);
}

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
 * so that approving one branch does not approve the next. */
static json_t *grant_for(const struct policy *policy, const struct traffic *traffic,
                         const struct decision *decision, bool by_role)
{
    const struct question *question = &traffic->question;
    if (!decision->rule && question->method)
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
    return json_pack("{s:s, s:s, s:i, s:b, s:o, s:s?, s:b, s:o, s:o*}", "kind", "traffic", "host",
                     question->host, "port", question->port, "tunnel", !question->method, "rules",
                     asking_rules(policy, question, by_role), "secret", decision->secret,
                     "after_source", by_role, "push", push, "under", under);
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

static int hold_traffic(struct approvals *approvals, const struct hold_request *wanted,
                        approval_answer *on_answer, void *owner, struct error *why)
{
    AUTO(waiter_free)
    struct waiter *waiter = wanted->grant && wanted->action ? waiter_new(wanted->traffic) : NULL;
    if (!waiter)
        return fail_memory(why);
    struct held *held;
    TRY(approvals_hold(approvals, wanted, &held, why));
    struct waiter *queued = take_ptr(&waiter);
    queued->held = held;
    queued->on_answer = on_answer;
    queued->owner = owner;
    TAILQ_INSERT_TAIL(&approvals->waiters, queued, entry);
    return 0;
}

/* All that a summary shows of TRAFFIC beyond its host. The grant for an unlisted host has no refs.
 */
static char *action_of(const struct traffic *traffic)
{
    const struct question *question = &traffic->question;
    AUTO_BUF struct buf action = { 0 };
    if (question->method)
        buf_printf(&action, "%s %s", question->method, question->target ? question->target : "");
    for (size_t i = 0; i < traffic->push_refs.count; i++) {
        const char *ref = traffic->push_refs.items[i];
        buf_printf(&action, " %zu:%s", strlen(ref), ref);
    }
    return buf_take(&action);
}

enum verdict approvals_decide(struct approvals *approvals, const struct traffic *traffic,
                              approval_answer *on_answer, void *waiter, struct error *why)
{
    struct decision decision;
    if (decide(approvals, traffic, &decision, why) < 0)
        return VERDICT_REFUSED;
    bool by_role = decision.acts && approvals->stored.has_read_source;
    if (decision.action == ACTION_ASK || by_role) {
        AUTO_JSON *grant = grant_for(approvals->context->policy, traffic, &decision, by_role);
        AUTO_FREE char *action = action_of(traffic);
        const struct hold_request wanted = { .grant = grant, .action = action, .traffic = traffic };
        if (!is_approved(approvals, grant) && !spend_ticket(approvals, &wanted))
            return hold_traffic(approvals, &wanted, on_answer, waiter, why) < 0 ? VERDICT_REFUSED
                                                                                : VERDICT_HELD;
    }
    return let_pass(approvals, traffic, &decision, why) < 0 ? VERDICT_REFUSED : VERDICT_ALLOWED;
}

/* Takes the oldest waiter of HELD out of the queue. Callers come back here after each callback,
 * which may have withdrawn others. */
static struct waiter *take_waiter(const struct held *held)
{
    struct waiter *waiter = NULL;
    TAILQ_FOREACH(waiter, &held->approvals->waiters, entry) {
        if (waiter->held == held) {
            TAILQ_REMOVE(&held->approvals->waiters, waiter, entry);
            return waiter;
        }
    }
    return NULL;
}

int traffic_allow_once(const struct held *held, struct error *err)
{
    json_t *ticket = ticket_for(held->grant, held->action);
    return json_array_append_new(held->approvals->once_tickets, ticket) < 0 ? fail_memory(err) : 0;
}

void traffic_settle(struct held *held, const struct answer *answer)
{
    for (struct waiter *waiter; (waiter = take_waiter(held)); waiter_free(&waiter)) {
        struct error why = { 0 };
        enum verdict verdict = VERDICT_REFUSED;
        if (answer->approved)
            verdict = approvals_decide(held->approvals, &waiter->traffic, waiter->on_answer,
                                       waiter->owner, &why);
        if (verdict != VERDICT_HELD)
            waiter->on_answer(waiter->owner, verdict == VERDICT_ALLOWED,
                              answer->approved ? why.text : answer->text);
    }
}

bool traffic_is_covered(const struct held *held)
{
    if (!held->action)
        return false;
    if (!grant_is(held->grant, "host"))
        return is_approved(held->approvals, held->grant);
    const struct network_policy *network = &held->approvals->context->policy->network;
    for (size_t i = 0; i < network->rule_count; i++)
        if (rule_opens(&network->rules[i], held->grant))
            return true;
    return false;
}

static void drop_waiters(struct approvals *approvals, const void *owner, bool all)
{
    for (struct waiter *waiter = TAILQ_FIRST(&approvals->waiters), *next; waiter; waiter = next) {
        next = TAILQ_NEXT(waiter, entry);
        if (all || waiter->owner == owner) {
            TAILQ_REMOVE(&approvals->waiters, waiter, entry);
            waiter_free(&waiter);
        }
    }
}

/* The held request stays, so that a client which gave up finds its answer when it tries again. */
void approvals_withdraw(struct approvals *approvals, const void *waiter)
{
    drop_waiters(approvals, waiter, false);
}

void traffic_forget(struct approvals *approvals)
{
    drop_waiters(approvals, NULL, true);
}
