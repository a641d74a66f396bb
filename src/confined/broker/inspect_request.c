/* Has the inspector read a request's body, or a WebSocket's message, and decides by its facts. */
#include "confined/broker/exchange.h"
#include "lib/base/units.h"
#include "lib/policy/verdict.h"

struct stream *inspector_open(struct exchange *exchange, enum inspector_type type,
                              const struct buf *rest)
{
    AUTO_BUF struct buf fields = { 0 };
    buf_put_u8(&fields, exchange->inspection.protocol);
    buf_put_string(&fields, exchange->dest.host);
    buf_add(&fields, rest->data, rest->len);
    struct link *inspector = exchange->broker->inspector;
    struct stream *stream = inspector && !rest->failed ? link_open(inspector, type, &fields) : NULL;
    if (stream)
        stream_watch(stream, exchange_advance, exchange);
    return stream;
}

/* What is still queued would be sent even after an abort, and would not count as held. */
void inspector_abort(struct stream **stream)
{
    if (*stream)
        evbuffer_drain((*stream)->output, SIZE_MAX);
    stream_abort(stream);
}

int judge_facts(struct exchange *exchange)
{
    const struct facts *facts = &exchange->facts;
    struct report *report = &exchange->report;
    if (facts->fault)
        return exchange_refuse_as(exchange, STATUS_BAD_REQUEST,
                                  "the request to %s is refused, because Cordon cannot be sure how "
                                  "the server would read it: %s",
                                  exchange->dest.host, facts->fault);
    AUTO(verdict_free) struct verdict verdict = { 0 };
    const struct question question = exchange_question(exchange);
    struct error why;
    if (policy_verdict(&exchange->broker->policy, &question, facts, &verdict, &why) < 0) {
        if (verdict.refused_tool)
            TRY(strlist_add(&report->tools, verdict.refused_tool));
        exchange->request_command = take_ptr(&verdict.request_command);
        return exchange_refuse(exchange, "%s", why.text);
    }
    SWAP(report->tools, verdict.tools);
    SWAP(report->held_tools, verdict.held_tools);
    if (may_be_held(exchange))
        TRY(preview_write(exchange, facts->preview));
    return exchange->is_duplex ? authorize_message(exchange) : authorize(exchange);
}

static int await_facts(struct exchange *exchange)
{
    struct stream *stream = exchange->facts_stream;
    if (!stream->input_ended)
        return 0;
    size_t len;
    const char *bytes = stream_peek(stream, STREAM_WINDOW, &len);
    struct reader reader = reader_of(bytes, len);
    bool is_read = bytes && !stream->cut && reader_facts(&reader, &exchange->facts) == 0;
    inspector_abort(&exchange->facts_stream);
    /* Facts that say nothing must not pass for those of a harmless request. */
    const struct facts *facts = &exchange->facts;
    if (is_read && (facts->fault || facts->models.count > 0 ||
                    exchange->inspection.protocol == PROTOCOL_MCP)) {
        exchange->step = exchange->is_duplex ? await_turn : judge_facts;
        return 0;
    }
    facts_free(&exchange->facts);
    return exchange_fail(exchange, "the inspector could not read the request");
}

int inspect_held_body(struct exchange *exchange)
{
    AUTO_BUF struct buf request = { 0 };
    buf_put_request(&request, &exchange->request);
    struct stream *stream = inspector_open(exchange, INSPECT_REQUEST, &request);
    exchange->facts_stream = stream;
    /* When memory runs out, libevent adds only a part, and does not say so. */
    if (!stream || evbuffer_add_buffer_reference(stream->output, exchange->body) < 0 ||
        evbuffer_get_length(stream->output) != body_length(exchange))
        return exchange_fail(exchange, "the inspector could not be given the request");
    stream_finish(stream);
    exchange->step = await_facts;
    return 0;
}

int refuse_too_large(struct exchange *exchange)
{
    return exchange_refuse_as(exchange, STATUS_CONTENT_TOO_LARGE,
                              "the request to %s is refused: Cordon reads at most %s of one",
                              exchange->dest.host, format_size(INSPECTED_BODY_MAX).text);
}

int inspect_request(struct exchange *exchange)
{
    if (exchange->request.length > INSPECTED_BODY_MAX)
        return refuse_too_large(exchange);
    int result = body_hold(exchange, INSPECTED_BODY_MAX + 1);
    if (result != 1)
        return result;
    return body_length(exchange) > INSPECTED_BODY_MAX ? refuse_too_large(exchange)
                                                      : inspect_held_body(exchange);
}
