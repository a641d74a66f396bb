/* The broker's reports: each is reviewed and recorded before the broker may go on. */
#include "host/monitor/egress_internal.h"
#include "host/state/listeners.h"
#include "lib/base/text.h"
#include "lib/policy/host.h"

#define ENDS_KEPT ((size_t)300)

static const char *or_null(const char *text)
{
    return text[0] ? text : NULL;
}

static void passage_free(struct passage *passage)
{
    approvals_withdraw(passage->egress->config.approvals, passage);
    LIST_REMOVE(passage, entry);
    stream_abort(&passage->stream);
    strlist_free(&passage->report.push_refs);
    buf_free(&passage->fields);
    free(passage);
}

/* REFUSAL is NULL if the broker may go on. */
static void answer(struct passage *passage, const char *refusal)
{
    if (!refusal || evbuffer_add_printf(passage->stream->output, "%s", refusal) > 0)
        stream_close(&passage->stream);
    passage_free(passage);
}

/* A box can have any number of requests refused, so each must cost the log little. The middle is
 * what goes, because a reason ends with its fix. */
static const char *abridged(const char *text, struct buf *room)
{
    size_t len = text ? strlen(text) : 0;
    if (len <= 2 * ENDS_KEPT)
        return text;
    buf_printf(room, "%.*s...%s", (int)ENDS_KEPT, text, text + len - ENDS_KEPT);
    return buf_text(room);
}

static int record(struct passage *passage, enum report_step step, const char *reason,
                  struct error *err)
{
    const struct report *report = &passage->report;
    AUTO_BUF struct buf short_path = { 0 };
    AUTO_BUF struct buf short_reason = { 0 };
    const char *path = step == REPORT_ALLOWED ? report->path : abridged(report->path, &short_path);
    reason = abridged(reason, &short_reason);
    bool sends_secret = step == REPORT_ALLOWED && text_equal(report->scheme, "https");
    json_t *fields = json_pack(
        "{s:o, s:o, s:o, s:i, s:o, s:s*, s:o, s:o, s:o}", "method",
        json_lossy(or_null(report->method)), "scheme", json_lossy(report->scheme), "host",
        json_lossy(or_null(report->host)), "port", report->port, "path", json_lossy(or_null(path)),
        "action",
        step == REPORT_ALLOWED   ? "allowed"
        : step == REPORT_REFUSED ? "refused"
                                 : NULL,
        "rule", json_lossy(or_null(report->rule)), "secret",
        json_lossy(sends_secret ? or_null(report->secret) : NULL), "reason", json_lossy(reason));
    const char *event = step == REPORT_FAILED ? "upstream_failure" : "request";
    TRY(audit_record(passage->egress->config.context->audit, event, SOURCE_HOST, fields, err));
    tally_add(passage->egress, report, step, reason);
    return 0;
}

/* The user is told WHY. So is the box, unless FOR_BOX is given. */
static void refuse(struct passage *passage, const char *why, const char *for_box)
{
    struct error err;
    if (record(passage, REPORT_REFUSED, why, &err) < 0)
        tally_add(passage->egress, &passage->report, REPORT_REFUSED, err.text);
    answer(passage, for_box ? for_box : why);
}

/* What a secret's command said, or where the vault lies, is not for the box. */
static void refuse_for_secret(struct passage *passage, const struct error *why)
{
    refuse(passage, why->text,
           "the request is refused, because its secret cannot be had now; the user can see why "
           "with `cordon audit`");
}

static int record_lookup(const struct passage *passage, struct error *err)
{
    return audit_record(passage->egress->config.context->audit, "lookup", SOURCE_HOST,
                        json_pack("{s:o}", "host", json_lossy(passage->report.host)), err);
}

static void let_go(struct passage *passage)
{
    struct error why;
    int result = passage->report.steps & REPORT_LOOKUP
                     ? record_lookup(passage, &why)
                     : record(passage, REPORT_ALLOWED, NULL, &why);
    if (result == 0)
        answer(passage, NULL);
    else
        refuse(passage, why.text, "the request is refused, because it cannot be put on record");
}

static void after_review(struct passage *passage)
{
    struct egress *egress = passage->egress;
    const struct report *report = &passage->report;
    struct error why;
    if (report->local_port &&
        listener_refuse(egress->config.context->state, report->local_port, &why) < 0)
        refuse(passage, why.text, NULL);
    else if (!(report->steps & REPORT_ALLOWED))
        answer(passage, NULL);
    else if (report->secret[0] &&
             secret_provide(egress, report->secret, &passage->awaited, &why) < 0)
        refuse_for_secret(passage, &why);
    else if (!passage->awaited)
        let_go(passage);
}

static void on_answer(void *waiter, bool approved, const char *why)
{
    if (approved)
        after_review(waiter);
    else
        refuse(waiter, why && why[0] ? why : "the request was not approved", NULL);
}

static void review(struct passage *passage)
{
    const struct report *report = &passage->report;
    const struct traffic traffic = {
        .question = { report->host, report->port, or_null(report->method), or_null(report->path) },
        .action = report->asks ? ACTION_ASK : ACTION_ALLOW,
        .rule = or_null(report->rule),
        .secret = or_null(report->secret),
        .reads_source = report->reads_source,
        .acts = report->acts,
        .push_refs = report->push_refs,
    };
    struct error why = { 0 };
    enum review verdict =
        approvals_decide(passage->egress->config.approvals, &traffic, on_answer, passage, &why);
    if (verdict != DECISION_HELD)
        on_answer(passage, verdict == DECISION_ALLOWED, why.text);
}

static void on_stream_change(void *owner)
{
    struct passage *passage = owner;
    if (passage->stream->input_ended)
        refuse(passage, "the client left while its request was waiting", NULL);
}

/* The broker faces the network, so it gets no secret that the policy does not list. */
static bool is_sound(const struct report *report, const struct policy *policy)
{
    struct authority host;
    if (report->secret[0] && !policy_secret(policy, report->secret))
        return false;
    /* A summary shows a request's path, and only a tunnel has none. */
    if (report->method[0] && !report->path[0])
        return false;
    return report->host[0] ? host_parse(report->host, &host, NULL) == 0
                           : report->steps == REPORT_REFUSED;
}

int passage_start(void *broker, struct stream **stream, struct reader *fields)
{
    struct passage *passage = calloc(1, sizeof *passage);
    if (!passage)
        return 0;
    struct egress *egress = passage->egress = ((struct worker_process *)broker)->egress;
    const struct report *report = &passage->report;
    LIST_INSERT_HEAD(&egress->passages, passage, entry);
    passage->stream = take_ptr(stream);
    buf_add(&passage->fields, fields->next, fields->left);
    struct reader copy = reader_of(passage->fields.data, passage->fields.len);
    if (reader_report(&copy, &passage->report) < 0 ||
        !is_sound(report, egress->config.context->policy)) {
        passage_free(passage);
        return -EBADMSG;
    }
    stream_watch(passage->stream, on_stream_change, passage);
    if (report->steps & REPORT_REFUSED) {
        refuse(passage, report->reason, NULL);
    } else if (report->steps & REPORT_FAILED) {
        record(passage, REPORT_FAILED, report->reason, &(struct error){ 0 });
        answer(passage, NULL);
    } else if (report->steps & REPORT_LOOKUP) {
        let_go(passage);
    } else {
        (report->steps & REPORT_AUTHORIZE ? review : after_review)(passage);
    }
    return 0;
}

void passages_resume(struct egress *egress, const struct kept_secret *secret,
                     const struct error *failure)
{
    for (struct passage *passage = LIST_FIRST(&egress->passages), *next; passage; passage = next) {
        next = LIST_NEXT(passage, entry);
        if (passage->awaited == secret && failure)
            refuse_for_secret(passage, failure);
        else if (passage->awaited == secret)
            let_go(passage);
    }
}

void passages_free(struct egress *egress)
{
    for (struct passage *passage = LIST_FIRST(&egress->passages), *next; passage; passage = next) {
        next = LIST_NEXT(passage, entry);
        passage_free(passage);
    }
}
