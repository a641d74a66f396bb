/* `cordon usage`: the tokens that boxes have used, and what they cost. */
#include "cli/call.h"
#include "cli/ui/usage_view.h"
#include "cli/verbs.h"
#include "host/approvals/grants.h"
#include "host/config/policy_sources.h"
#include "host/state/token_totals.h"
#include "lib/base/text.h"

#include <sys/param.h>

static const struct option_spec options[] = {
    { "all", OPTION_FLAG, 0, NULL, "the sum over every box, stopped ones too", 'a' },
    { 0 },
};

/* The usage of one box, or of several, each of which has its own prices. */
struct tally {
    struct token_usage usage;
    json_t *costs; /* by model, in millionths of a dollar; null if some box has no price for it */
    bool has_prices;
};

static void tally_free(struct tally *tally)
{
    token_usage_free(&tally->usage);
    json_decref(tally->costs);
}

static int tally_add(struct tally *tally, const struct token_usage *usage,
                     const struct policy *policy)
{
    tally->has_prices |= policy->models.price_count > 0;
    for (size_t i = 0; i < usage->count; i++) {
        const struct model_usage *entry = &usage->models[i];
        const struct price *price = policy_price(policy, entry->model);
        const json_t *before = json_object_get(tally->costs, entry->model);
        json_t *cost =
            !price || json_is_null(before)
                ? json_null()
                : json_real(json_real_value(before) + token_count_cost(&entry->tokens, price));
        TRY(json_object_set_new(tally->costs, entry->model, cost));
        TRY(token_usage_add(&tally->usage, entry));
    }
    return 0;
}

/* Twelve digits are kept, because the later ones hold the error of adding binary fractions. */
static int set_cost(json_t *object, bool is_known, double millionths)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%.12g", millionths / MILLION);
    return json_object_set_new(object, "cost",
                               is_known ? json_real(strtod(digits, NULL)) : json_null());
}

static json_t *tally_to_json(const struct tally *tally)
{
    AUTO_JSON *report = token_totals_to_json(&tally->usage);
    bool is_known = tally->has_prices;
    double sum = 0;
    for (size_t i = 0; i < tally->usage.count; i++) {
        const json_t *cost = json_object_get(tally->costs, tally->usage.models[i].model);
        json_t *entry = json_array_get(json_object_get(report, "models"), i);
        if (set_cost(entry, json_is_real(cost), json_real_value(cost)) < 0)
            return NULL;
        is_known &= json_is_real(cost);
        sum += json_real_value(cost);
    }
    return set_cost(report, is_known, sum) < 0 ? NULL : json_incref(report);
}

static json_t *describe_box(const struct box *box, const struct token_usage *usage,
                            const struct policy *policy)
{
    AUTO(tally_free) struct tally tally = { .costs = json_object() };
    AUTO_JSON *report = json_pack("{s:s, s:s}", "box", box->name, "box_id", box->id);
    if (tally_add(&tally, usage, policy) < 0 ||
        json_object_update_new(report, tally_to_json(&tally)) < 0)
        return NULL;
    return json_incref(report);
}

static int show_one(struct call *call, struct error *err)
{
    AUTO(token_usage_free) struct token_usage usage = { 0 };
    AUTO(policy_free) struct policy policy = { 0 };
    TRY(cli_find_box(&call->state, &call->operands, &call->box, err));
    TRY(token_usage_read(&call->box, &usage, err));
    TRY(policy_load(&call->box, &policy, err));
    AUTO_JSON *report = describe_box(&call->box, &usage, &policy);
    if (!report)
        return fail_memory(err);
    if (call->json)
        return cli_print_json(report, JSON_COMPACT, err);
    TRY(grants_merge_for_box(&call->state, &call->box, &policy, NULL, err));
    TRY(usage_print(report, err));
    usage_print_limits(&policy.limits, token_usage_total(&usage, &policy));
    struct error why;
    if (policy_check_counts_tokens(&policy, "A limit", &why) < 0)
        printf("\nNothing is counted, because no rule of this box has a model's protocol.\n");
    return 0;
}

static void reduce(uint64_t *count, uint64_t by)
{
    *count -= MIN(*count, by);
}

/* Leaves out what a fork had from its parent, which would otherwise count twice. */
static int read_own_usage(const struct box *box, struct token_usage *usage, struct error *err)
{
    AUTO(token_usage_free) struct token_usage inherited = { 0 };
    TRY(token_usage_read_file(box, INHERITED_USAGE_FILE, &inherited, err));
    TRY(token_usage_read(box, usage, err));
    for (size_t i = 0; i < usage->count; i++) {
        for (size_t n = 0; n < inherited.count; n++) {
            struct model_usage *own = &usage->models[i], *before = &inherited.models[n];
            if (!text_equal(own->model, before->model))
                continue;
            reduce(&own->requests, before->requests);
            reduce(&own->estimated_requests, before->estimated_requests);
            reduce(&own->tokens.input, before->tokens.input);
            reduce(&own->tokens.output, before->tokens.output);
            reduce(&own->tokens.cache_read, before->tokens.cache_read);
            reduce(&own->tokens.cache_write, before->tokens.cache_write);
        }
    }
    return 0;
}

struct all_boxes {
    struct tally *sum;
    json_t *boxes; /* those that have used any tokens */
};

static int add_box(void *context, struct box *box, struct error *err)
{
    struct all_boxes *all = context;
    AUTO(token_usage_free) struct token_usage usage = { 0 };
    AUTO(policy_free) struct policy policy = { 0 };
    TRY(read_own_usage(box, &usage, err));
    int result = policy_load(box, &policy, err);
    /* A box that is being made or removed may have neither file. */
    if (result < 0)
        return result == -ENOENT && usage.count == 0 ? 0 : result;
    if (tally_add(all->sum, &usage, &policy) < 0 ||
        (usage.count > 0 &&
         json_array_append_new(all->boxes, describe_box(box, &usage, &policy)) < 0))
        return fail_memory(err);
    return 0;
}

static int show_all(struct call *call, struct error *err)
{
    AUTO_JSON *boxes = json_array();
    AUTO(tally_free) struct tally sum = { .costs = json_object() };
    TRY(box_each(&call->state, add_box, &(struct all_boxes){ &sum, boxes }, err));
    AUTO_JSON *report = tally_to_json(&sum);
    if (json_object_set(report, "boxes", boxes) < 0)
        return fail_memory(err);
    return call->json ? cli_print_json(report, JSON_COMPACT, err) : usage_print(report, err);
}

static int check_flags(struct call *call, struct error *err)
{
    const bool *all = call->flags;
    return *all && call->operands.count > 0 ? fail(err, -EINVAL, "give BOX or --all, not both") : 0;
}

static int show(struct call *call, struct error *err)
{
    const bool *all = call->flags;
    return *all ? show_all(call, err) : show_one(call, err);
}

int verb_usage(char **argv)
{
    bool all = false;
    struct call call = { show, NEEDS_STATE, &all, check_flags };
    const struct usage usage = {
        .synopsis = "cordon usage [BOX | --all] [--json]",
        .summary = "Print the tokens that a box has used, by model, with their cost and what is "
                   "left of its limits.",
        .groups = { { options, &all }, { json_option, &call.json } },
        .max_operands = 1,
    };
    return call_perform(&call, &usage, argv);
}
