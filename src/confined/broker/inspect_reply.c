/* Passes a scrubbed reply through the inspector, which counts its tokens or filters its tools. */
#include "confined/broker/exchange.h"
#include "lib/policy/verdict.h"

#include <sys/param.h>

int inspect_reply_start(struct exchange *exchange, const struct http_head *reply)
{
    if (!exchange->inspection.is_known)
        return 0;
    AUTO_BUF struct buf fields = { 0 };
    buf_put_u16(&fields, (uint16_t)reply->status);
    TRY(buf_put_string(&fields, http_field(reply, "content-type")));
    size_t without_filters = fields.len;
    const struct question question = exchange_question(exchange);
    if (exchange->inspection.protocol == PROTOCOL_MCP)
        TRY(buf_put_mcp_filters(&fields, &exchange->broker->policy, &question));
    if (fields.len == without_filters && !exchange->charge.stream && !exchange->is_duplex)
        return 0;
    exchange->reply_stream = inspector_open(exchange, INSPECT_REPLY, &fields);
    return exchange->reply_stream ? 0 : -ENOBUFS;
}

/* Gives 1 if it took a usage record, or the header of a content record. */
static int take_record(struct exchange *exchange)
{
    uint8_t bytes[RECORD_HEADER_SIZE + USAGE_RECORD_SIZE];
    struct evbuffer *input = exchange->reply_stream->input;
    ssize_t len = evbuffer_copyout(input, bytes, sizeof bytes);
    if (len < RECORD_HEADER_SIZE)
        return 0;
    struct reader record = reader_of(bytes, (size_t)len);
    uint8_t kind = reader_u8(&record);
    uint32_t size = reader_u32(&record);
    if (kind == RECORD_CONTENT) {
        exchange->record_left = size;
        evbuffer_drain(input, RECORD_HEADER_SIZE);
        return 1;
    }
    if (kind != RECORD_USAGE || size != USAGE_RECORD_SIZE)
        return -EBADMSG;
    if (record.left < size)
        return 0;
    uint8_t state = reader_u8(&record);
    const struct token_count count = reader_token_count(&record);
    if (reader_finish(&record) < 0 || state >= USAGE_STATES)
        return -EBADMSG;
    evbuffer_drain(input, sizeof bytes);
    if (state == USAGE_FINAL_IF_WHOLE)
        state = exchange->was_cut_short || exchange->is_duplex ? USAGE_PARTIAL : USAGE_FINAL;
    TRY(charge_update(exchange, state, &count));
    return 1;
}

int inspect_reply_pass(struct exchange *exchange)
{
    struct stream *from = exchange->reply_stream, *client = exchange->client;
    for (int took = 1; took == 1;) {
        size_t len = MIN(exchange->record_left, evbuffer_get_length(from->input));
        len = MIN(len, stream_room(client));
        TRY(stream_put_content(client, from->input, len, exchange->sends_chunks));
        exchange->record_left -= len;
        took = exchange->record_left == 0 ? take_record(exchange) : 0;
        TRY(took);
    }
    if (!from->input_ended || (exchange->record_left > 0 && !stream_exhausted(from)))
        return 0;
    return from->cut || exchange->record_left > 0 || !stream_exhausted(from) ? -EPIPE : 1;
}
