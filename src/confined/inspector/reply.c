#include "confined/inspector/reply.h"

#include "confined/inspector/mcp_list.h"
#include "confined/inspector/reply_aws.h"
#include "confined/inspector/reply_sse.h"
#include "lib/base/text.h"
#include "lib/http/websocket.h"
#include "lib/link/frame.h"
#include "lib/wire/stream.h"

#include <sys/param.h>

#define STATUS_SWITCHING 101

/* Takes something from INPUT, which is not empty. Gives 1 if nothing more is to be read. */
typedef int framing(struct reply *reply, struct reader *input, struct evbuffer *out);
static framing read_first, read_unknown, read_json, read_sse, read_aws, read_websocket;

struct reply {
    enum protocol protocol;
    framing *read;
    struct evbuffer *held;
    struct evbuffer *ready; /* the content of the next record */

    struct tool_list list; /* for MCP */
    struct meter meter;    /* for the others */
    enum usage_state sent_state;
    struct token_count sent_count;

    struct sse sse;
    struct aws_stream aws;
    struct {
        uint8_t header[10];
        size_t header_len;
        int first;     /* the frame's first byte, once its header is complete */
        uint64_t left; /* of its payload */
        bool in_payload, in_message;
    } socket;
};

static int put_usage(struct reply *reply, struct evbuffer *out)
{
    struct token_count count;
    enum usage_state state = meter_usage(&reply->meter, &count);
    if (reply->protocol == PROTOCOL_MCP ||
        (state == reply->sent_state && memcmp(&count, &reply->sent_count, sizeof count) == 0))
        return 0;
    reply->sent_state = state;
    reply->sent_count = count;
    AUTO_BUF struct buf record = { 0 };
    buf_put_u8(&record, RECORD_USAGE);
    buf_put_u32(&record, USAGE_RECORD_SIZE);
    buf_put_u8(&record, state);
    TRY(buf_put_token_count(&record, &count));
    return bytes_add(out, record.data, record.len);
}

static int put_content(struct reply *reply, struct evbuffer *out)
{
    size_t len = evbuffer_get_length(reply->ready);
    if (len == 0)
        return 0;
    AUTO_BUF struct buf header = { 0 };
    buf_put_u8(&header, RECORD_CONTENT);
    TRY(buf_put_u32(&header, (uint32_t)len));
    TRY(bytes_add(out, header.data, header.len));
    return bytes_move(reply->ready, out, len);
}

static int take_json(struct reply *reply, const char *bytes, size_t len)
{
    if (reply->protocol == PROTOCOL_MCP)
        return tool_list_read(&reply->list, bytes, len, reply->ready);
    meter_read(&reply->meter, bytes, len);
    return bytes_add(reply->ready, bytes, len);
}

static int read_unknown(struct reply *reply, struct reader *input, struct evbuffer *out)
{
    size_t len = input->left;
    meter_give_up(&reply->meter);
    return bytes_add(reply->ready, reader_bytes(input, len), len);
}

static int read_json(struct reply *reply, struct reader *input, struct evbuffer *out)
{
    size_t len = input->left;
    reply->meter.reads_body = true;
    return take_json(reply, reader_bytes(input, len), len);
}

static int read_sse(struct reply *reply, struct reader *input, struct evbuffer *out)
{
    const struct reader start = *input;
    enum sse_piece piece = sse_next(&reply->sse, input);
    size_t len = start.left - input->left;
    bool is_mcp = reply->protocol == PROTOCOL_MCP;
    if (piece == SSE_DATA)
        return take_json(reply, (const char *)start.next, len);
    if (piece == SSE_DATA_END && is_mcp)
        TRY(tool_list_break_line(&reply->list, reply->ready));
    else if (piece == SSE_DATA_END)
        meter_read(&reply->meter, "\n", 1);
    else if (piece == SSE_EVENT_END && is_mcp)
        TRY(tool_list_restart(&reply->list));
    else if (piece == SSE_EVENT_END)
        meter_end_text(&reply->meter);
    return bytes_add(reply->ready, start.next, len);
}

static int read_aws(struct reply *reply, struct reader *input, struct evbuffer *out)
{
    size_t len = input->left;
    const char *bytes = reader_bytes(input, len);
    TRY(aws_stream_read(&reply->aws, &reply->meter, bytes, len));
    return bytes_add(reply->ready, bytes, len);
}

/* The first byte tells the framings apart, and Codex's backend sends no Content-Type. An AWS
 * message starts with its length, which is below 32 MiB. */
static int read_first(struct reply *reply, struct reader *input, struct evbuffer *out)
{
    uint8_t byte = *input->next;
    if (scan_is_blank(byte))
        return bytes_add(reply->ready, reader_bytes(input, 1), 1);
    bool is_aws = byte <= 1 && reply->protocol == PROTOCOL_BEDROCK;
    reply->read = byte == '{' || byte == '[' ? read_json : is_aws ? read_aws : read_sse;
    return 0;
}

/* Each request gets one closing record, and then the figures start afresh. Gives 1 where a later
 * event might be taken for the next request's, as after any error. */
static int end_message(struct reply *reply, struct evbuffer *out)
{
    const struct progress *progress = &reply->meter.progress;
    struct token_count count;
    meter_end_text(&reply->meter);
    bool is_error = progress->has_failed && !progress->has_ended;
    if (progress->is_unread || (is_error && progress->is_open))
        return 1;
    if (meter_usage(&reply->meter, &count) == USAGE_PARTIAL)
        return is_error;
    TRY(put_usage(reply, out));
    meter_start(&reply->meter, reply->protocol, STATUS_SWITCHING);
    reply->sent_state = meter_usage(&reply->meter, &reply->sent_count);
    return is_error;
}

static int read_frame_header(struct reply *reply, struct reader *input)
{
    reply->socket.header[reply->socket.header_len++] = reader_u8(input);
    struct reader header = reader_of(reply->socket.header, reply->socket.header_len);
    int first = websocket_read_header(&header, &reply->socket.left);
    if (first < 0)
        return first == -EAGAIN ? 0 : first;
    reply->socket.first = first;
    reply->socket.in_payload = true;
    if (!(first & WEBSOCKET_IS_CONTROL))
        reply->socket.in_message = !(first & WEBSOCKET_FINAL);
    return bytes_add(reply->held, reply->socket.header, reply->socket.header_len);
}

static int read_websocket(struct reply *reply, struct reader *input, struct evbuffer *out)
{
    if (!reply->socket.in_payload)
        TRY(read_frame_header(reply, input));
    if (!reply->socket.in_payload)
        return 0;
    bool is_data = !(reply->socket.first & WEBSOCKET_IS_CONTROL);
    size_t len = MIN(input->left, reply->socket.left);
    const char *bytes = reader_bytes(input, len);
    TRY(bytes_add(reply->held, bytes, len));
    if (is_data)
        meter_read(&reply->meter, bytes, len);
    reply->socket.left -= len;
    if (reply->socket.left > 0)
        return 0;
    reply->socket.in_payload = false;
    reply->socket.header_len = 0;
    if (reply->socket.in_message)
        return 0;
    TRY(bytes_move(reply->held, reply->ready, evbuffer_get_length(reply->held)));
    return is_data ? end_message(reply, out) : 0;
}

/* In any other type, such as the protobuf that Gemini sends if it is asked to, a model's text is
 * not escaped, and could pass for an event. */
static bool is_readable(const char *content_type)
{
    /* A server that is written in Go gives text/plain to a reply that had no type. */
    static const char *const types[] = {
        "",           "application/json", "text/event-stream", "application/vnd.amazon.eventstream",
        "text/plain",
    };
    size_t len = strcspn(content_type, "; \t");
    for (size_t i = 0; i < COUNT(types); i++)
        if (len == strlen(types[i]) && strncasecmp(content_type, types[i], len) == 0)
            return true;
    return false;
}

static int start(struct reply *reply, struct reader *fields)
{
    unsigned status = reader_u16(fields);
    const char *content_type = reader_string(fields, FRAME_PAYLOAD_MAX);
    if (reply->protocol == PROTOCOL_MCP)
        TRY(reader_name_filters(fields, &reply->list.filters));
    TRY(reader_finish(fields));
    meter_start(&reply->meter, reply->protocol, status);
    if (reply->protocol == PROTOCOL_MCP)
        reply->read = reply->list.filters.count > 0 ? read_first : read_unknown;
    else if (status == STATUS_SWITCHING)
        reply->read = read_websocket;
    else
        reply->read = is_readable(content_type) ? read_first : read_unknown;
    reply->list.held = reply->held = evbuffer_new();
    reply->ready = evbuffer_new();
    return reply->held && reply->ready ? tool_list_restart(&reply->list) : -ENOMEM;
}

int reply_new(enum protocol protocol, struct reader *fields, struct reply **reply)
{
    AUTO(reply_free) struct reply *made = calloc(1, sizeof *made);
    if (!made)
        return -ENOMEM;
    made->protocol = protocol;
    TRY(start(made, fields));
    *reply = take_ptr(&made);
    return 0;
}

void reply_free(struct reply **reply)
{
    if (!*reply)
        return;
    tool_list_free(&(*reply)->list);
    if ((*reply)->held)
        evbuffer_free((*reply)->held);
    if ((*reply)->ready)
        evbuffer_free((*reply)->ready);
    free(take_ptr(reply));
}

int reply_read(struct reply *reply, const char *bytes, size_t len, struct evbuffer *out)
{
    int result = 0;
    for (struct reader input = reader_of(bytes, len); input.left > 0 && result == 0;)
        result = reply->read(reply, &input, out);
    if (result == -ENOMEM)
        return result;
    /* On a WebSocket, only a whole message may close a count. */
    if (!reply->socket.in_payload && !reply->socket.in_message)
        TRY(put_usage(reply, out));
    TRY(put_content(reply, out));
    return result == 0 && reply_held(reply) > REPLY_HELD_MAX ? -EMSGSIZE : result;
}

int reply_end(struct reply *reply, struct evbuffer *out)
{
    if (reply_held(reply) > 0 || reply->socket.header_len > 0)
        return -EBADMSG;
    meter_end_reply(&reply->meter);
    TRY(tool_list_restart(&reply->list));
    return put_usage(reply, out);
}

size_t reply_held(const struct reply *reply)
{
    return evbuffer_get_length(reply->held);
}
