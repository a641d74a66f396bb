/* The life of a held request: made, recorded, and settled by an answer or by the clock. */
#include "host/approvals/approvals_internal.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <sys/param.h>

/* While more requests than this are held, new ones are not announced. */
#define ANNOUNCED_MAX 5

static void held_free(struct held **held)
{
    if (!*held)
        return;
    free_event(&(*held)->expiry);
    json_decref((*held)->grant);
    free((*held)->action);
    free((*held)->summary);
    free((*held)->preview);
    free((*held)->why);
    free(take_ptr(held));
}

struct held *approvals_find(const struct approvals *approvals, const char *id)
{
    struct held *held;
    TAILQ_FOREACH(held, &approvals->held, entry)
        if (text_equal(held->id, id))
            return held;
    return NULL;
}

const struct answer *approvals_find_answer(const struct approvals *approvals, const char *id)
{
    for (size_t i = 0; i < MIN(approvals->answer_count, ANSWERS_REMEMBERED); i++)
        if (text_equal(approvals->answers[i].id, id))
            return &approvals->answers[i];
    return NULL;
}

int held_record(const struct held *held, const char *outcome, const char *scope, const char *why,
                struct error *err)
{
    return audit_record(held->approvals->context->audit, "decision", SOURCE_HOST,
                        json_pack("{s:s, s:s, s:s?, s:o, s:O, s:s}", "id", held->id, "outcome",
                                  outcome, "scope", scope, "note", json_lossy(why), "grant",
                                  held->grant, "summary", held->summary),
                        err);
}

void held_settle(struct held *held, bool approved, const char *text)
{
    struct approvals *approvals = held->approvals;
    TAILQ_REMOVE(&approvals->held, held, entry);
    if (--approvals->held_count == 0)
        say_withdraw();
    approvals->flooded = false;
    struct answer *answer = &approvals->answers[approvals->answer_count++ % ANSWERS_REMEMBERED];
    memcpy(answer->id, held->id, sizeof answer->id);
    answer->approved = approved;
    answer->placeholder = grant_placeholder(approvals->context->box, held->grant);
    snprintf(answer->text, sizeof answer->text, "%s", text);
    askers_settle(approvals, answer);
    traffic_settle(held, answer);
    held_free(&held);
}

static void on_expiry(evutil_socket_t fd, short what, void *context)
{
    struct held *held = context;
    char text[128];
    snprintf(text, sizeof text, "nobody answered request %s within %s", held->id,
             format_duration(held->approvals->context->policy->approval_timeout_ms).text);
    /* A refusal stands even if it cannot be recorded. */
    held_record(held, "expired", NULL, NULL, NULL);
    held_settle(held, false, text);
}

/* Traffic that a rule holds is merged only with an identical request, since each may have an effect
 * of its own. For an unlisted host the person is asked about the host, whatever the path. */
static struct held *find_equal(const struct approvals *approvals, const struct hold_request *wanted)
{
    struct held *held = NULL;
    TAILQ_FOREACH(held, &approvals->held, entry) {
        if (!json_equal(held->grant, wanted->grant) || !held->action != !wanted->action)
            continue;
        if (!wanted->action || grant_is(wanted->grant, "host") ||
            text_equal(held->action, wanted->action))
            return held;
    }
    return NULL;
}

static int describe(struct held *held, const struct hold_request *wanted)
{
    AUTO_BUF struct buf text = { 0 };
    TRY(summary_write(held->approvals->context, wanted, &text));
    held->summary = buf_take(&text);
    held->action = wanted->action ? strdup(wanted->action) : NULL;
    if (wanted->preview && !(held->preview = strdup(wanted->preview)))
        return -ENOMEM;
    bool has_why = wanted->why && wanted->why[0];
    if (has_why && text_escape(&text, wanted->why, strlen(wanted->why), ESCAPE_LINE) == 0)
        held->why = buf_take(&text);
    bool is_complete =
        held->summary && (held->action || !wanted->action) && (held->why || !has_why);
    return is_complete ? 0 : -ENOMEM;
}

static int start_clock(struct held *held)
{
    const struct monitor_context *context = held->approvals->context;
    uint64_t timeout = context->policy->approval_timeout_ms;
    const struct timeval delay = { (time_t)(timeout / 1000), (long)(timeout % 1000) * 1000 };
    held->since = audit_time_now();
    held->deadline = monotonic_milliseconds() + timeout;
    held->expiry = evtimer_new(context->loop, on_expiry, held);
    return held->expiry && evtimer_add(held->expiry, &delay) == 0 ? 0 : -ENOMEM;
}

/* The reason gets a separate record, because it is only the box's claim. */
static int record_held(const struct held *held, struct error *err)
{
    struct audit *audit = held->approvals->context->audit;
    TRY(audit_record(audit, "held", SOURCE_HOST,
                     json_pack("{s:s, s:O, s:s}", "id", held->id, "grant", held->grant, "summary",
                               held->summary),
                     err));
    if (!held->why)
        return 0;
    return audit_record(audit, "reason", SOURCE_BOX,
                        json_pack("{s:s, s:s}", "id", held->id, "why", held->why), err);
}

static int refuse_flood(struct approvals *approvals, struct error *err)
{
    if (!approvals->flooded)
        audit_record(approvals->context->audit, "flood", SOURCE_HOST,
                     json_pack("{s:i}", "held", HELD_MAX), NULL);
    approvals->flooded = true;
    return fail(err, -EBUSY,
                "%d requests of this box already wait for an answer; ask again when they have one",
                HELD_MAX);
}

static void announce(const struct held *held)
{
    if (held->approvals->held_count > ANNOUNCED_MAX)
        return;
    say("request %s is held: %s", held->id, held->summary);
    say_remember(false);
    say("answer it in another terminal: `cordon approve %s`, `cordon reject %s` or `cordon watch`",
        held->id, held->id);
    say_remember(true);
    held_notify(held);
}

int approvals_hold(struct approvals *approvals, const struct hold_request *wanted,
                   struct held **held, struct error *err)
{
    *held = find_equal(approvals, wanted);
    if (*held)
        return 0;
    if (approvals->held_count >= HELD_MAX)
        return refuse_flood(approvals, err);
    AUTO(held_free) struct held *made = calloc(1, sizeof *made);
    if (!made)
        return fail_memory(err);
    made->approvals = approvals;
    TAILQ_INIT(&made->waiting);
    made->grant = json_incref(wanted->grant);
    memcpy(made->id, request_id_new().text, sizeof made->id);
    if (describe(made, wanted) < 0 || start_clock(made) < 0)
        return fail_memory(err);
    if (record_held(made, err) < 0) {
        say("%s", err->text);
        return fail(err, -EIO, "the request cannot be written to the audit log, so it is refused");
    }
    TAILQ_INSERT_TAIL(&approvals->held, made, entry);
    approvals->held_count++;
    *held = take_ptr(&made);
    announce(*held);
    return 0;
}

static void on_policy_change(evutil_socket_t fd, short what, void *context)
{
    struct approvals *approvals = context;
    approvals->context->policy_changed(approvals->context);
}

int approvals_start(struct monitor_context *context, const json_t *stored_policy, json_t *traffic,
                    struct approvals **approvals, struct error *err)
{
    AUTO(approvals_stop) struct approvals *made = calloc(1, sizeof *made);
    if (!made)
        return fail_memory(err);
    made->context = context;
    TAILQ_INIT(&made->held);
    made->once_tickets = json_array();
    made->traffic = json_incref(traffic);
    made->policy_change = event_new(context->loop, -1, 0, on_policy_change, made);
    if (!made->once_tickets || !made->traffic || !made->policy_change)
        return fail_memory(err);
    made->read_count = context->policy->read.count;
    TRY(policy_from_json(stored_policy, &made->ungranted, err));
    TRY(box_approvals_load(context->box, &made->stored, err));
    *approvals = take_ptr(&made);
    return 0;
}

void approvals_stop(struct approvals **approvals)
{
    struct approvals *self = take_ptr(approvals);
    if (!self)
        return;
    askers_forget(self);
    if (self->held_count > 0)
        say("the box stopped with %zu request%s unanswered; `cordon audit %s` shows what it asked",
            self->held_count, self->held_count == 1 ? "" : "s", self->context->box->name);
    for (struct held *held = TAILQ_FIRST(&self->held), *next; held; held = next) {
        next = TAILQ_NEXT(held, entry);
        held_record(held, "abandoned", NULL, NULL, NULL);
        held_free(&held);
    }
    free_event(&self->policy_change);
    box_approvals_free(&self->stored);
    policy_free(&self->ungranted);
    json_decref(self->once_tickets);
    json_decref(self->traffic);
    free(self);
}
