/* The box's budgets of tokens and cost. A model request starts only while what is spent, plus the
 * most that the requests in flight may use, is under each limit. So only the last one to start can
 * take the box past a limit. */
#include "host/monitor/egress_internal.h"
#include "lib/base/say.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/policy/facts.h"

#include <inttypes.h>
#include <sys/param.h>

struct charge {
    struct egress *egress;
    struct stream *stream;
    struct token_count most;
    struct model_usage standing; /* what it costs if the broker says no more */
    bool is_admitted;
    bool is_saved;
    TAILQ_ENTRY(charge) entry;
};

static void read_standing(struct reader *fields, struct charge *charge)
{
    struct model_usage *standing = &charge->standing;
    standing->estimated_requests = !reader_u8(fields);
    standing->tokens = reader_token_count(fields);
    standing->requests =
        standing->estimated_requests || standing->tokens.input + standing->tokens.output > 0;
    charge->is_saved = false;
}

/* The requests in flight are saved too, so that killing the monitor does not lose them. */
static int save(struct egress *egress, struct error *err)
{
    const struct budget *budget = &egress->budget;
    AUTO(token_usage_free) struct token_usage all = { 0 };
    int failed = 0;
    for (size_t i = 0; i < budget->spent.count; i++)
        failed |= token_usage_add(&all, &budget->spent.models[i]);
    struct charge *charge = NULL;
    TAILQ_FOREACH(charge, &budget->charges, entry) {
        if (charge->is_admitted && charge->standing.requests > 0)
            failed |= token_usage_add(&all, &charge->standing);
        charge->is_saved = true;
    }
    return failed ? fail_memory(err) : token_usage_write(egress->config.context->box, &all, err);
}

static void add_in_flight(const struct charge *charge, struct usage_total *total)
{
    const struct budget *budget = &charge->egress->budget;
    const struct price *price =
        policy_price(charge->egress->config.context->policy, charge->standing.model);
    struct token_count count = charge->standing.tokens;
    if (charge->standing.estimated_requests) {
        count = charge->most;
        count.input += budget->has_counted ? budget->excess.input : HIDDEN_INPUT_TOKENS;
        count.output += budget->excess.output;
    }
    token_count_add(&total->tokens, &count);
    total->cost += price ? token_count_cost(&count, price) : 0;
}

static enum charge_answer check_limits(const struct usage_total *total, const struct limits *limits)
{
    if (total->tokens.input + total->tokens.output >= limits->tokens)
        return CHARGE_PAST_TOKENS;
    return limits->cost != UNLIMITED && total->cost >= (double)limits->cost ? CHARGE_PAST_COST
                                                                            : CHARGE_ADMITTED;
}

static void charge_free(struct charge *charge)
{
    TAILQ_REMOVE(&charge->egress->budget.charges, charge, entry);
    stream_close(&charge->stream);
    free(charge->standing.model);
    free(charge);
}

/* A box chooses its models' names, so their number needs a bound. */
static bool has_room_for(const struct token_usage *spent, const char *model)
{
    for (size_t i = 0; i < spent->count; i++)
        if (text_equal(spent->models[i].model, model))
            return true;
    return spent->count < CHARGED_MODELS_MAX;
}

static enum charge_answer admit(struct charge *charge)
{
    struct error err;
    charge->is_admitted = has_room_for(&charge->egress->budget.spent, charge->standing.model);
    if (charge->is_admitted && save(charge->egress, &err) < 0) {
        say("%s", err.text);
        charge->is_admitted = false;
    }
    return charge->is_admitted ? CHARGE_ADMITTED : CHARGE_FAILED;
}

/* Charges are admitted oldest first, so those in flight come before those that wait. */
void budget_admit_waiting(struct egress *egress)
{
    const struct policy *policy = egress->config.context->policy;
    struct usage_total total = token_usage_total(&egress->budget.spent, policy);
    const enum charge_answer spent = check_limits(&total, &policy->limits);
    for (struct charge *charge = TAILQ_FIRST(&egress->budget.charges), *next; charge;
         charge = next) {
        next = TAILQ_NEXT(charge, entry);
        if (!charge->is_admitted) {
            if (spent == CHARGE_ADMITTED &&
                check_limits(&total, &policy->limits) != CHARGE_ADMITTED)
                return;
            uint8_t answer = spent == CHARGE_ADMITTED ? admit(charge) : spent;
            evbuffer_add(charge->stream->output, &answer, 1);
        }
        if (charge->is_admitted)
            add_in_flight(charge, &total);
        else
            charge_free(charge);
    }
}

/* A server may add a prompt of its own, or ignore a cap, so the budget learns by how much. */
static void learn_excess(struct budget *budget, const struct charge *charge)
{
    const struct token_count *used = &charge->standing.tokens, *most = &charge->most;
    budget->has_counted = true;
    budget->excess.input = MAX(budget->excess.input, used->input - MIN(used->input, most->input));
    budget->excess.output =
        MAX(budget->excess.output, used->output - MIN(used->output, most->output));
}

static int settle(struct charge *charge, struct error *err)
{
    struct egress *egress = charge->egress;
    const struct model_usage *standing = &charge->standing;
    if (!charge->is_admitted)
        return 0;
    if (!charge->is_saved)
        TRY(save(egress, err));
    if (standing->requests == 0)
        return 0;
    if (!standing->estimated_requests)
        learn_excess(&egress->budget, charge);
    egress->budget.has_spent = true;
    if (token_usage_add(&egress->budget.spent, standing) < 0)
        return fail_memory(err);
    return audit_record(egress->config.context->audit, "usage", SOURCE_HOST,
                        model_usage_to_json(standing), err);
}

static int take_updates(struct charge *charge, struct error *err)
{
    uint8_t bytes[CHARGE_UPDATE_SIZE];
    while (evbuffer_get_length(charge->stream->input) >= sizeof bytes) {
        evbuffer_remove(charge->stream->input, bytes, sizeof bytes);
        struct reader fields = reader_of(bytes, sizeof bytes);
        read_standing(&fields, charge);
        if (reader_finish(&fields) < 0)
            return fail(err, -EBADMSG, "the broker sent an impossible count of tokens");
    }
    bool is_counted = charge->is_admitted && !charge->standing.estimated_requests;
    return is_counted && !charge->is_saved ? save(charge->egress, err) : 0;
}

static void on_change(void *owner)
{
    struct charge *charge = owner;
    struct egress *egress = charge->egress;
    struct error err;
    if (take_updates(charge, &err) < 0 || (charge->stream->input_ended && settle(charge, &err) < 0))
        egress->config.context->stop_for(egress->config.context, &err);
    if (!charge->stream->input_ended)
        return;
    charge_free(charge);
    budget_admit_waiting(egress);
}

int budget_on_charge(void *broker, struct stream **stream, struct reader *fields)
{
    struct charge *charge = calloc(1, sizeof *charge);
    if (!charge)
        return 0;
    charge->egress = ((struct worker_process *)broker)->egress;
    TAILQ_INSERT_TAIL(&charge->egress->budget.charges, charge, entry);
    charge->stream = take_ptr(stream);
    charge->standing.model = strdup(reader_string(fields, FACT_NAME_MAX));
    charge->most = reader_token_count(fields);
    read_standing(fields, charge);
    if (reader_finish(fields) < 0 || !charge->standing.model) {
        charge_free(charge);
        return reader_finish(fields);
    }
    stream_watch(charge->stream, on_change, charge);
    budget_admit_waiting(charge->egress);
    return 0;
}

void budget_settle_all(struct egress *egress)
{
    struct error err;
    for (struct charge *charge = TAILQ_FIRST(&egress->budget.charges), *next; charge;
         charge = next) {
        next = TAILQ_NEXT(charge, entry);
        if (take_updates(charge, &err) < 0 || settle(charge, &err) < 0)
            say("%s", err.text);
        charge_free(charge);
    }
}

void budget_summarise(const struct egress *egress)
{
    const struct monitor_context *context = egress->config.context;
    const struct usage_total total = token_usage_total(&egress->budget.spent, context->policy);
    if (egress->budget.has_spent)
        say("the box has used %" PRIu64 " input and %" PRIu64 " output tokens%s%s; `cordon usage "
            "%s` has more",
            total.tokens.input, total.tokens.output, total.lacks_price ? "" : ", for $",
            total.lacks_price ? "" : format_dollars((uint64_t)(total.cost + 0.5)).text,
            context->box->name);
}
