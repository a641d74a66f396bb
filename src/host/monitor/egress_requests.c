/* The broker's reports: each is decided and recorded before the broker may go on. */
#include "host/approvals/allow.h"
#include "host/monitor/egress_internal.h"
#include "host/state/listeners.h"
#include "lib/base/text.h"
#include "lib/policy/host.h"

#define ENDS_KEPT ((size_t)300)

static const char *or_null(const char *text)
{
    return text[0] ? text : NULL;
}

static void request_free(struct egress_request *request)
{
    approvals_withdraw(&request->traffic);
    LIST_REMOVE(request, entry);
    stream_abort(&request->stream);
    report_free(&request->report);
    buf_free(&request->fields);
    free(request);
}

/* REFUSAL is NULL if the broker may go on. */
static void answer(struct egress_request *request, const char *refusal)
{
    if (!refusal || evbuffer_add_printf(request->stream->output, "%s", refusal) > 0)
        stream_close(&request->stream);
    request_free(request);
}

/* A box can have any number of requests refused, so each must cost the log little. The middle of a
 * long text is dropped, because a reason ends with its fix. */
static const char *abridged(const char *text, struct buf *room)
{
    size_t len = text ? strlen(text) : 0;
    if (len <= 2 * ENDS_KEPT)
        return text;
    buf_printf(room, "%.*s...%s", (int)ENDS_KEPT, text, text + len - ENDS_KEPT);
    return buf_text(room);
}

static struct question question_of(const struct report *report)
{
    return (struct question){ report->host, report->port, or_null(report->method),
                              or_null(report->path) };
}

static int record(struct egress_request *request, enum report_step step, const char *reason,
                  struct error *err)
{
    const struct report *report = &request->report;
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
    if (report->model[0])
        json_object_set_new(fields, "model", json_lossy(report->model));
    if (report->tools.count > 0)
        json_object_set_new(fields, "tools", json_from_strlist(&report->tools));
    const struct question question = question_of(report);
    bool is_liftable = step == REPORT_REFUSED && report->host[0] &&
                       allow_would_lift(request->egress->config.context->policy, &question);
    if (is_liftable)
        json_object_set_new(fields, "allow",
                            json_string(authority_format(report->host, report->port).text));
    const char *event = step == REPORT_FAILED ? "upstream_failure" : "request";
    TRY(audit_record(request->egress->config.context->audit, event, SOURCE_HOST, fields, err));
    tally_add(request->egress, report, step, reason, is_liftable);
    return 0;
}

/* The user is told WHY. So is the box, unless FOR_BOX is given. */
static void refuse(struct egress_request *request, const char *why, const char *for_box)
{
    struct error err;
    if (record(request, REPORT_REFUSED, why, &err) < 0)
        tally_add(request->egress, &request->report, REPORT_REFUSED, err.text, false);
    answer(request, for_box ? for_box : why);
}

/* What a secret's command said, or where the vault lies, is not for the box. */
static void refuse_for_secret(struct egress_request *request, const struct error *why)
{
    refuse(request, why->text,
           "the request is refused, because its secret cannot be had now; the user can see why "
           "with `cordon audit`");
}

static int record_lookup(const struct egress_request *request, struct error *err)
{
    return audit_record(request->egress->config.context->audit, "lookup", SOURCE_HOST,
                        json_pack("{s:o}", "host", json_lossy(request->report.host)), err);
}

static void allow(struct egress_request *request)
{
    struct error why;
    int result = request->report.steps & REPORT_LOOKUP
                     ? record_lookup(request, &why)
                     : record(request, REPORT_ALLOWED, NULL, &why);
    if (result == 0)
        answer(request, NULL);
    else
        refuse(request, why.text, "the request is refused, because it cannot be put on record");
}

static void after_decision(struct egress_request *request)
{
    struct egress *egress = request->egress;
    const struct report *report = &request->report;
    struct error why;
    if (report->local_port &&
        listener_refuse(egress->config.context->state, report->local_port, &why) < 0)
        refuse(request, why.text, NULL);
    else if (!(report->steps & REPORT_ALLOWED))
        answer(request, NULL);
    else if (report->secret[0] &&
             secret_provide(egress, report->secret, &request->awaited, &why) < 0)
        refuse_for_secret(request, &why);
    else if (!request->awaited)
        allow(request);
}

static void on_answer(void *request, bool approved, const char *why)
{
    if (approved)
        after_decision(request);
    else
        refuse(request, why[0] ? why : "the request was not approved", NULL);
}

static void decide(struct egress_request *request)
{
    const struct report *report = &request->report;
    request->traffic = (struct traffic){
        .question = question_of(report),
        .secret = or_null(report->secret),
        .reads_source = report->reads_source,
        .acts = report->acts,
        .push_refs = report->push_refs,
        .tools = report->held_tools,
        .preview = report->preview,
        .preview_len = report->preview_len,
        .on_answer = on_answer,
        .owner = request,
    };
    approvals_decide(request->egress->config.approvals, &request->traffic);
}

static void on_stream_change(void *owner)
{
    struct egress_request *request = owner;
    if (request->stream->input_ended)
        refuse(request, "the client left while its request was waiting", NULL);
}

/* The broker faces the network, so it gets no secret that the policy does not list. */
static bool is_valid(const struct report *report, const struct policy *policy)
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

int egress_request_start(void *broker, struct stream **stream, struct reader *fields)
{
    struct egress_request *request = calloc(1, sizeof *request);
    if (!request)
        return 0;
    struct egress *egress = request->egress = ((struct worker_process *)broker)->egress;
    const struct report *report = &request->report;
    LIST_INSERT_HEAD(&egress->requests, request, entry);
    request->stream = take_ptr(stream);
    buf_add(&request->fields, fields->next, fields->left);
    struct reader copy = reader_of(request->fields.data, request->fields.len);
    if (reader_report(&copy, &request->report) < 0 ||
        !is_valid(report, egress->config.context->policy)) {
        request_free(request);
        return -EBADMSG;
    }
    stream_watch(request->stream, on_stream_change, request);
    if (report->steps & REPORT_REFUSED) {
        refuse(request, report->reason, NULL);
    } else if (report->steps & REPORT_FAILED) {
        record(request, REPORT_FAILED, report->reason, &(struct error){ 0 });
        answer(request, NULL);
    } else if (report->steps & REPORT_LOOKUP) {
        allow(request);
    } else {
        (report->steps & REPORT_AUTHORIZE ? decide : after_decision)(request);
    }
    return 0;
}

void egress_requests_resume(struct egress *egress, const struct kept_secret *secret,
                            const struct error *failure)
{
    for (struct egress_request *request = LIST_FIRST(&egress->requests), *next; request;
         request = next) {
        next = LIST_NEXT(request, entry);
        if (request->awaited == secret && failure)
            refuse_for_secret(request, failure);
        else if (request->awaited == secret)
            allow(request);
    }
}

void egress_requests_free(struct egress *egress)
{
    for (struct egress_request *request = LIST_FIRST(&egress->requests), *next; request;
         request = next) {
        next = LIST_NEXT(request, entry);
        request_free(request);
    }
}
