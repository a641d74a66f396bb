/* `cordon show`: gathers what the host saw of a box. ui/show_view.c prints it. */
#include "cli/call.h"
#include "cli/ui/box_view.h"
#include "cli/ui/show_view.h"
#include "cli/verbs.h"
#include "host/approvals/allow_command.h"
#include "host/approvals/grants.h"
#include "host/checkpoint/checkpoint.h"
#include "host/config/policy_sources.h"
#include "host/diff/review.h"
#include "host/state/token_usage.h"
#include "lib/base/text.h"

/* A box decides how many hosts, refusals and files there are. */
#define ENTRIES_MAX 200

/* What the audit log says. Each table is an object with its newest entry last. */
struct log_digest {
    json_t *hosts, *refusals, *answers, *held;
    json_t *limit; /* that ended the last run, or NULL */
    bool has_dropped;
    bool is_collected;
};

static void log_digest_free(struct log_digest *digest)
{
    json_t *const owned[] = { digest->hosts, digest->refusals, digest->answers, digest->held,
                              digest->limit };
    for (size_t i = 0; i < COUNT(owned); i++)
        json_decref(owned[i]);
}

/* Takes ENTRY. It replaces any that has the same KEY, and becomes the newest. */
static int put_newest(struct log_digest *digest, json_t *table, const char *key, json_t *entry)
{
    json_object_del(table, key);
    if (json_object_size(table) == ENTRIES_MAX) {
        json_object_del(table, json_object_iter_key(json_object_iter(table)));
        digest->has_dropped = true;
    }
    return json_object_set_new(table, key, entry);
}

/* Refusals that `allow` lifts are counted apart from the others at the same place. */
static int on_request(struct log_digest *digest, json_t *record)
{
    bool is_refused = text_equal(json_text_or_empty(record, "action"), "refused");
    const char *host = json_text_or_empty(record, "host"), *allow = json_text_at(record, "allow");
    uint16_t port = (uint16_t)json_int_at(record, "port");
    json_t *table = is_refused ? digest->refusals : digest->hosts;
    AUTO_FREE char *key = text_format("%s %u %d", host, port, allow != NULL);
    json_t *entry = json_pack("{s:s, s:i, s:I, s:s, s:s*, s:s*}", "host", host, "port", port,
                              "requests", json_int_at(json_object_get(table, key), "requests") + 1,
                              "time", json_text_or_empty(record, "time"), "reason",
                              json_text_at(record, "reason"), "allow", allow);
    return put_newest(digest, table, key, entry);
}

static int on_held(struct log_digest *digest, json_t *record)
{
    const char *id = json_text_or_empty(record, "id");
    return put_newest(digest, digest->held, id,
                      json_pack("{s:s, s:s, s:s}", "id", id, "time",
                                json_text_or_empty(record, "time"), "summary",
                                json_text_or_empty(record, "summary")));
}

static int on_decision(struct log_digest *digest, json_t *record)
{
    const char *id = json_text_or_empty(record, "id");
    json_object_del(digest->held, id);
    return put_newest(digest, digest->answers, id,
                      json_pack("{s:s, s:s, s:s, s:s?, s:s}", "id", id, "time",
                                json_text_or_empty(record, "time"), "outcome",
                                json_text_or_empty(record, "outcome"), "scope",
                                json_text_at(record, "scope"), "summary",
                                json_text_or_empty(record, "summary")));
}

static int on_limit(struct log_digest *digest, json_t *record)
{
    json_decref(digest->limit);
    digest->limit = json_incref(json_object_get(record, "limit"));
    return 0;
}

/* A start has no "limit", so it clears that of the run before. */
static int on_start(struct log_digest *digest, json_t *record)
{
    return json_object_clear(digest->held) | on_limit(digest, record);
}

static int on_collected(struct log_digest *digest, json_t *record)
{
    digest->is_collected = true;
    return 0;
}

static int add_record(void *digest, json_t *record, struct error *err)
{
    static const struct {
        const char *event;
        int (*handle)(struct log_digest *digest, json_t *record);
    } handlers[] = {
        { "request", on_request }, { "held", on_held },   { "decision", on_decision },
        { "limit", on_limit },     { "start", on_start }, { "collected", on_collected },
    };
    if (!text_equal(json_text_or_empty(record, "source"), "host"))
        return 0;
    for (size_t i = 0; i < COUNT(handlers); i++)
        if (record_is(record, handlers[i].event) && handlers[i].handle(digest, record) != 0)
            return fail_memory(err);
    return 0;
}

static json_t *newest_first(json_t *table)
{
    AUTO_JSON *list = json_array();
    const char *key;
    json_t *entry;
    json_object_foreach(table, key, entry)
        if (json_array_insert(list, 0, entry) < 0)
            return NULL;
    return json_incref(list);
}

/* The log's "allow" is a place. It becomes the command, or null if none would change anything. */
static int suggest_commands(const struct box *box, const struct policy *policy, json_t *refusals)
{
    const char *key;
    json_t *refusal;
    json_object_foreach(refusals, key, refusal) {
        const char *place = json_text_at(refusal, "allow");
        const struct allow_command command = allow_command(box->name, place);
        bool is_lifted = place && place_is_open(policy, place);
        TRY(json_object_update_new(refusal,
                                   json_pack("{s:s?, s:b}", "allow",
                                             command.text[0] && !is_lifted ? command.text : NULL,
                                             "lifted", is_lifted)));
    }
    return 0;
}

static int add_log(const struct call *call, const struct policy *policy, json_t *report,
                   struct error *err)
{
    AUTO(log_digest_free)
    struct log_digest digest = { json_object(), json_object(), json_object(), json_object() };
    struct audit_verdict verdict = { 0 };
    TRY(audit_verify(&call->state, call->box.id, add_record, &digest, &verdict, err));
    if (!box_is_running(&call->box))
        json_object_clear(digest.held);
    if (suggest_commands(&call->box, policy, digest.refusals) < 0)
        return fail_memory(err);
    json_t *more =
        json_pack("{s:I, s:O?, s:o, s:o, s:o, s:o, s:b, s:b}", "runs", (json_int_t)verdict.runs,
                  "limit", digest.limit, "hosts", newest_first(digest.hosts), "refusals",
                  newest_first(digest.refusals), "answers", newest_first(digest.answers), "held",
                  newest_first(digest.held), "truncated", digest.has_dropped, "collected",
                  digest.is_collected);
    return json_object_update_new(report, more) < 0 ? fail_memory(err) : 0;
}

/* This pauses no box, and is no review. If the files cannot be read, the rest is still shown. */
static json_t *describe_changes(const struct call *call)
{
    AUTO(change_scan_free) struct change_scan scan = { 0 };
    AUTO_JSON *files = json_array();
    struct error why;
    if (change_scan_run(&call->state, &call->box, CHANGE_SCAN_HASH, false, NULL, &scan, &why) < 0)
        return json_pack("{s:n, s:O}", "changes", "files", files);
    for (size_t i = 0; i < scan.changes.count && i < ENTRIES_MAX; i++) {
        const struct change *change = &scan.changes.items[i];
        if (json_array_append_new(files, json_pack("{s:o, s:s}", "path", json_lossy(change->path),
                                                   "status", change_status(change))) < 0)
            return NULL;
    }
    return json_pack("{s:I, s:O}", "changes", (json_int_t)scan.changes.count, "files", files);
}

/* Checkpoint 0, the box's start, is not counted. */
static json_t *describe_checkpoints(const struct box *box)
{
    AUTO_JSON *rows = NULL;
    struct error why;
    if (checkpoints_list(box, &rows, &why) < 0)
        return json_null();
    size_t count = json_array_size(rows) - 1;
    return json_pack("{s:I, s:O?}", "count", (json_int_t)count, "newest",
                     count ? json_array_get(rows, count) : NULL);
}

static int add_usage(const struct box *box, const struct policy *policy, json_t *report,
                     struct error *err)
{
    AUTO(token_usage_free) struct token_usage usage = { 0 };
    TRY(token_usage_read(box, &usage, err));
    const struct usage_total total = token_usage_total(&usage, policy);
    bool has_cost = policy->models.price_count > 0 && !total.lacks_price;
    json_t *figures = json_pack("{s:I, s:I, s:o}", "input_tokens", (json_int_t)total.tokens.input,
                                "output_tokens", (json_int_t)total.tokens.output, "cost",
                                has_cost ? json_real(total.cost / MILLION) : json_null());
    return json_object_set_new(report, "usage", figures) < 0 ? fail_memory(err) : 0;
}

static int show(struct call *call, struct error *err)
{
    AUTO(policy_free) struct policy policy = { 0 };
    AUTO_JSON *report = box_row(&call->box);
    TRY(policy_load(&call->box, &policy, err));
    TRY(grants_merge_for_box(&call->state, &call->box, &policy, NULL, err));
    if (json_object_update_new(report, describe_changes(call)) < 0 ||
        json_object_set_new(report, "checkpoints", describe_checkpoints(&call->box)) < 0)
        return fail_memory(err);
    AUTO(proposal_free) struct proposal proposal = { 0 };
    TRY(box_proposal_load(&call->box, &proposal, err));
    if (json_object_set_new(report, "proposal", proposal_describe(&proposal)) < 0)
        return fail_memory(err);
    TRY(add_log(call, &policy, report, err));
    TRY(add_usage(&call->box, &policy, report, err));
    return call->json ? json_print(report, err) : show_print(report, err);
}

int verb_show(char **argv)
{
    struct call call = { show, NEEDS_BOX };
    const struct usage usage = {
        .synopsis = "cordon show [BOX] [--json]",
        .summary = "Print one screen of what the host saw of a box: its state, changes, hosts, "
                   "refusals, answers and usage.",
        .groups = { { json_option, &call.json } },
        .max_operands = 1,
    };
    return call_perform(&call, &usage, argv);
}
