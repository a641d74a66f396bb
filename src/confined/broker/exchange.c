#include "confined/broker/exchange.h"

#include "lib/base/text.h"
#include "lib/policy/decide.h"
#include "lib/policy/verdict.h"

#include <sodium.h>

void exchange_free(struct exchange **owned)
{
    struct exchange *exchange = take_ptr(owned);
    if (!exchange)
        return;
    LIST_REMOVE(exchange, entry);
    exchange->broker->uploaded -= exchange->upload_reserved;
    stream_abort(&exchange->client);
    stream_abort(&exchange->report_stream);
    stream_abort(&exchange->server);
    inspector_abort(&exchange->facts_stream);
    inspector_abort(&exchange->reply_stream);
    charge_close(exchange);
    facts_free(&exchange->facts);
    body_free(exchange);
    buf_free(&exchange->preview);
    lookup_free(&exchange->lookup);
    dial_free(&exchange->dial);
    free_event(&exchange->timer);
    http_head_free(&exchange->request);
    report_free(&exchange->report);
    websocket_free(&exchange->websocket);
    scrubber_free(&exchange->scrubber);
    secret_release(&exchange->values);
    sodium_free(exchange->basic);
    char *const strings[] = {
        exchange->path,     exchange->rule,   exchange->secret,          exchange->secret_header,
        exchange->pool_key, exchange->reason, exchange->request_command,
    };
    for (size_t i = 0; i < COUNT(strings); i++)
        free(strings[i]);
    free(exchange);
}

struct question exchange_question(const struct exchange *exchange)
{
    return (struct question){ exchange->dest.host, exchange->dest.port, exchange->request.method,
                              exchange->request.target };
}

static bool needs_no_grant(const struct exchange *exchange)
{
    const struct question question = exchange_question(exchange);
    const struct decision now = policy_decide(&exchange->broker->policy, &question);
    return now.action == ACTION_ALLOW && !now.acts && exchange->report.held_tools.count == 0 &&
           (!exchange->secret || (now.secret && text_equal(now.secret, exchange->secret)));
}

/* True if a tool that the request was allowed to use would now be held or refused. */
static bool has_lost_tool(const struct exchange *exchange)
{
    const struct question question = exchange_question(exchange);
    AUTO(verdict_free) struct verdict now = { 0 };
    struct error why;
    return exchange->report.tools.count > 0 && !exchange->reason &&
           (policy_verdict(&exchange->broker->policy, &question, &exchange->facts, &now, &why) <
                0 ||
            now.held_tools.count > exchange->report.held_tools.count);
}

void exchanges_revoke(struct broker *broker, const char *host, uint16_t port)
{
    for (struct exchange *exchange = LIST_FIRST(&broker->exchanges), *next; exchange;
         exchange = next) {
        next = LIST_NEXT(exchange, entry);
        bool is_there =
            host && text_equal(exchange->dest.host, host) && exchange->dest.port == port;
        if ((is_there && !needs_no_grant(exchange)) || has_lost_tool(exchange))
            exchange_free(&exchange);
    }
}

/* In a tunnel, what the client sent before it left is still to be delivered. */
static bool is_abandoned(struct exchange *exchange)
{
    const struct stream *client = exchange->client;
    bool is_tunnel = exchange->is_duplex && !exchange->inspection.is_known;
    return client->output_refused && (!is_tunnel || stream_exhausted(client)) &&
           !charge_drains(exchange);
}

void exchange_advance(void *owner)
{
    struct exchange *exchange = owner;
    int result = 0;
    for (exchange_step *last = NULL; result >= 0 && exchange->client && exchange->step != last;) {
        last = exchange->step;
        result = exchange->step(exchange);
    }
    if (result < 0 || !exchange->client || is_abandoned(exchange))
        exchange_free(&exchange);
}

static void on_timeout(evutil_socket_t fd, short what, void *owner)
{
    struct exchange *exchange = owner;
    exchange->timed_out = true;
    exchange_advance(exchange);
}

void exchange_set_timer(struct exchange *exchange, unsigned milliseconds)
{
    const struct timeval delay = { milliseconds / 1000, milliseconds % 1000 * 1000L };
    exchange->timed_out = false;
    if (milliseconds > 0)
        event_add(exchange->timer, &delay);
    else
        event_del(exchange->timer);
}

int exchange_answer(struct exchange *exchange, enum answer answer)
{
    exchange->has_answered = answer != ANSWER_CONTINUE;
    return stream_put(exchange->client, &(uint8_t){ answer }, 1);
}

int exchange_ask_for_body(struct exchange *exchange)
{
    const struct http_head *request = &exchange->request;
    if (exchange->was_told_to_continue || request->is_http10 ||
        !http_lists(request, "expect", "100-continue"))
        return 0;
    exchange->was_told_to_continue = true;
    return exchange_answer(exchange, ANSWER_CONTINUE);
}

/* The monitor agrees by ending the stream with no content. Any content is its reason to refuse. */
static int await_monitor(struct exchange *exchange)
{
    if (!exchange->report_stream->input_ended)
        return 0;
    size_t len;
    const char *reason = stream_peek(exchange->report_stream, STREAM_WINDOW, &len);
    if (!reason || exchange->report_stream->cut)
        return -EPIPE;
    if (len > 0 && !exchange->reason) {
        exchange->reason = strndup(reason, len);
        exchange->status = STATUS_FORBIDDEN;
    }
    stream_close(&exchange->report_stream);
    exchange->step = len == 0 ? exchange->after_report : send_refusal;
    return 0;
}

int exchange_report(struct exchange *exchange, unsigned steps, exchange_step *next)
{
    struct report report = exchange->report;
    report.steps = (uint8_t)steps;
    report.scheme = exchange->secure ? "https" : exchange->request.method ? "http" : "tcp";
    report.host = exchange->dest.host;
    report.port = exchange->dest.port;
    report.method = exchange->request.method;
    report.path = exchange->path;
    report.rule = exchange->rule;
    report.secret = exchange->secret;
    report.reason = exchange->reason;
    report.model = exchange->facts.models.count > 0 ? exchange->facts.models.items[0] : NULL;
    report.preview = exchange->preview.data;
    report.preview_len = steps & REPORT_AUTHORIZE ? exchange->preview.len : 0;
    AUTO_BUF struct buf fields = { 0 };
    buf_put_report(&fields, &report);
    stream_abort(&exchange->report_stream);
    exchange->report_stream = link_open(exchange->broker->worker.monitor, BROKER_REPORT, &fields);
    if (!exchange->report_stream)
        return -ENOBUFS;
    stream_watch(exchange->report_stream, exchange_advance, exchange);
    exchange->steps_reported |= steps;
    exchange->after_report = next;
    exchange->step = await_monitor;
    return 0;
}

/* The gate may be compromised, so the broker repeats every check that the gate made. */
static int read_dest(struct reader *fields, bool may_be_unknown, struct exchange *exchange)
{
    const char *host = reader_string(fields, HOST_MAX);
    uint16_t port = reader_u16(fields);
    exchange->secure = reader_u8(fields);
    if (may_be_unknown && !host[0])
        return 0;
    if (host_parse(host, &exchange->dest, NULL) < 0 || (port == 0 && !may_be_unknown))
        return -EBADMSG;
    exchange->dest.port = port;
    return 0;
}

static int read_request(struct reader *fields, struct exchange *exchange)
{
    const struct http_head *request = &exchange->request;
    TRY(read_dest(fields, false, exchange));
    TRY(reader_request(fields, &exchange->request));
    if (request->target[0] != '/' || text_equal(request->method, "CONNECT"))
        return -EBADMSG;
    exchange->upload = http_request_body(request);
    exchange->path = strndup(request->target, strcspn(request->target, "?#"));
    return exchange->path ? 0 : -ENOMEM;
}

static int read_tunnel(struct reader *fields, struct exchange *exchange)
{
    TRY(read_dest(fields, false, exchange));
    exchange->secure = false;
    exchange->needs_tunnel = reader_u8(fields);
    return reader_finish(fields);
}

static int read_fault(struct reader *fields, struct exchange *exchange)
{
    TRY(read_dest(fields, true, exchange));
    uint8_t fault = reader_u8(fields);
    const char *detail = reader_string(fields, FAULT_DETAIL_MAX);
    TRY(reader_finish(fields));
    return fault < FAULTS ? exchange_refuse_fault(exchange, fault, detail) : -EBADMSG;
}

static int start(struct broker *broker, struct stream **stream, struct reader *fields,
                 int (*read_fields)(struct reader *, struct exchange *))
{
    AUTO(exchange_free) struct exchange *exchange = calloc(1, sizeof *exchange);
    if (!exchange)
        return 0;
    exchange->broker = broker;
    LIST_INSERT_HEAD(&broker->exchanges, exchange, entry);
    if (!(exchange->timer = evtimer_new(broker->worker.loop, on_timeout, exchange)))
        return 0;
    exchange->client = take_ptr(stream);
    exchange->step = admit;
    int result = read_fields(fields, exchange);
    if (result < 0)
        return result == -EBADMSG ? result : 0;
    struct stream *client = exchange->client;
    stream_watch(client, exchange_advance, take_ptr(&exchange));
    return 0;
}

static int on_request(void *owner, struct stream **stream, struct reader *fields)
{
    return start(owner, stream, fields, read_request);
}

static int on_tunnel(void *owner, struct stream **stream, struct reader *fields)
{
    return start(owner, stream, fields, read_tunnel);
}

static int on_fault(void *owner, struct stream **stream, struct reader *fields)
{
    return start(owner, stream, fields, read_fault);
}

const struct link_handler exchange_handlers[] = {
    { EXCHANGE_REQUEST, IN_ANY_STATE, .on_stream = on_request },
    { EXCHANGE_TUNNEL, IN_ANY_STATE, .on_stream = on_tunnel },
    { EXCHANGE_FAULT, IN_ANY_STATE, .on_stream = on_fault },
    { 0 },
};
