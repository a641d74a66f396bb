/* What the inspector reads of replies, and of requests to an MCP server. */
#include "fuzz.h"

#include "confined/inspector/mcp.h"
#include "confined/inspector/reply.h"
#include "lib/base/json.h"
#include "lib/http/websocket.h"
#include "lib/link/inspector.h"
#include "lib/policy/name_filter.h"

#define STATUS_OK 200
#define STATUS_SWITCHING 101

static char *allowed[] = { "a*", NULL };
static struct name_filter filter = { .allow = { allowed, 1 } };
static const struct name_filters filters = { &filter, 1 };

struct outcome {
    int code;
    struct buf content;
    struct buf closings; /* on a WebSocket, each usage record that is not PARTIAL */
    struct buf last;     /* the last usage record */
};

static void outcome_free(struct outcome *outcome)
{
    buf_free(&outcome->content);
    buf_free(&outcome->closings);
    buf_free(&outcome->last);
}

static void free_evbuffer(struct evbuffer **buffer)
{
    if (*buffer)
        evbuffer_free(*buffer);
}

static void require_whole_messages(struct reader frames)
{
    bool in_message = false;
    while (frames.left > 0) {
        uint64_t len;
        int first = websocket_read_header(&frames, &len);
        REQUIRE(first >= 0 && reader_bytes(&frames, len));
        in_message = first & WEBSOCKET_IS_CONTROL ? in_message : !(first & WEBSOCKET_FINAL);
    }
    REQUIRE(!in_message);
}

/* Takes the records of one piece. */
static int take_records(struct evbuffer *out, bool is_websocket, struct outcome *outcome)
{
    size_t size = evbuffer_get_length(out), partials = 0;
    const void *all = evbuffer_pullup(out, -1);
    EXPECT(all || size == 0);
    for (struct reader records = reader_of(all, size); records.left > 0;) {
        size_t len;
        uint8_t kind = reader_u8(&records);
        const void *bytes = reader_blob(&records, &len);
        struct reader record = reader_of(bytes, len);
        REQUIRE(!records.failed && len > 0);
        if (kind == RECORD_CONTENT) {
            if (is_websocket)
                require_whole_messages(record);
            TRY(buf_add(&outcome->content, bytes, len));
            continue;
        }
        uint8_t state = reader_u8(&record);
        reader_token_count(&record);
        partials += state == USAGE_PARTIAL;
        REQUIRE(kind == RECORD_USAGE && state < USAGE_STATES && reader_finish(&record) == 0);
        REQUIRE(partials <= 1);
        if (is_websocket && state != USAGE_PARTIAL)
            TRY(buf_add(&outcome->closings, bytes, len));
        buf_reset(&outcome->last);
        TRY(buf_add(&outcome->last, bytes, len));
    }
    return evbuffer_drain(out, size);
}

static int pass(enum protocol protocol, uint16_t status, struct reader input, size_t piece,
                struct outcome *outcome)
{
    AUTO_BUF struct buf fields = { 0 };
    AUTO(reply_free) struct reply *reply = NULL;
    AUTO(free_evbuffer) struct evbuffer *out = evbuffer_new();
    buf_put_u16(&fields, status);
    buf_put_string(&fields, "");
    if (protocol == PROTOCOL_MCP)
        buf_put_name_filters(&fields, &filters);
    struct reader reader = reader_of(fields.data, fields.len);
    EXPECT(out && !fields.failed && reply_new(protocol, &reader, &reply) == 0);
    for (size_t len = 1; len > 0 && outcome->code == 0;) {
        len = MIN(piece, input.left);
        outcome->code = len > 0 ? reply_read(reply, reader_bytes(&input, len), len, out)
                                : reply_end(reply, out);
        EXPECT(outcome->code != -ENOMEM);
        TRY(take_records(out, status == STATUS_SWITCHING, outcome));
    }
    return 0;
}

/* However a reply is cut into pieces, the outcome is the same. */
static int pass_twice(enum protocol protocol, uint16_t status, const char *bytes, size_t len,
                      struct outcome *whole)
{
    AUTO(outcome_free) struct outcome pieces = { 0 };
    TRY(pass(protocol, status, reader_of(bytes, len), len, whole));
    TRY(pass(protocol, status, reader_of(bytes, len), piece_size(len), &pieces));
    REQUIRE(whole->code == pieces.code && same_bufs(&whole->content, &pieces.content));
    REQUIRE(same_bufs(&whole->closings, &pieces.closings));
    /* A record that says "nothing yet" is sent only if another has said more. */
    static const char nothing[USAGE_RECORD_SIZE];
    REQUIRE(status == STATUS_SWITCHING || same_bufs(&whole->last, &pieces.last) ||
            (whole->last.len == 0 && same_bytes(&pieces.last, nothing, sizeof nothing)));
    return 0;
}

static int run_model(enum protocol protocol, const char *bytes, size_t len, struct buf *result)
{
    AUTO(outcome_free) struct outcome outcome = { 0 };
    TRY(pass_twice(protocol, STATUS_OK, bytes, len, &outcome));
    REQUIRE(outcome.code == 0 && same_bytes(&outcome.content, bytes, len));
    return buf_add(result, outcome.last.data, outcome.last.len);
}

#define MODEL_TARGET(name, protocol)                                   \
    static int name(const char *bytes, size_t len, struct buf *result) \
    {                                                                  \
        return run_model(protocol, bytes, len, result);                \
    }

MODEL_TARGET(run_anthropic, PROTOCOL_ANTHROPIC)
MODEL_TARGET(run_openai, PROTOCOL_OPENAI)
MODEL_TARGET(run_gemini, PROTOCOL_GEMINI)
MODEL_TARGET(run_bedrock, PROTOCOL_BEDROCK)

/* The input is what a model wrote, as text and, if it is JSON, as a tool's arguments. */
static int run_forgery(const char *bytes, size_t len, struct buf *result)
{
    AUTO_JSON *text = json_lossy_bytes(&(struct buf){ .data = (char *)bytes, .len = len });
    AUTO_JSON *input = json_loadb(bytes, len, JSON_ALLOW_NUL, NULL);
    AUTO_BUF struct buf body = { 0 };
    buf_add_text(&body, "{\"content\":[{\"text\":");
    EXPECT(json_append_to(&body, text) == 0);
    buf_add_text(&body, ",\"input\":");
    buf_add(&body, input ? bytes : "{}", input ? len : 2);
    TRY(buf_add_text(&body, "}],\"usage\":{\"input_tokens\":70,\"output_tokens\":90}}"));
    /* Jansson stops at a NUL after the text. */
    if (strlen(body.data) < body.len)
        return -EBADMSG;
    TRY(run_model(PROTOCOL_ANTHROPIC, body.data, body.len, result));
    struct reader record = reader_of(result->data, result->len);
    REQUIRE(reader_u8(&record) == USAGE_FINAL);
    const struct token_count count = reader_token_count(&record);
    REQUIRE(count.input == 70 && count.output == 90 && !count.cache_read && !count.cache_write);
    return 0;
}

static int run_websocket(const char *bytes, size_t len, struct buf *result)
{
    AUTO(outcome_free) struct outcome outcome = { 0 };
    TRY(pass_twice(PROTOCOL_OPENAI, STATUS_SWITCHING, bytes, len, &outcome));
    REQUIRE(outcome.content.len <= len && same_bytes(&outcome.content, bytes, outcome.content.len));
    REQUIRE(outcome.code != 0 || outcome.content.len == len);
    TRY(outcome.code);
    return buf_add(result, outcome.closings.data, outcome.closings.len);
}

/* Does with Jansson what the inspector does on the stream. */
static void filter_message(json_t *message)
{
    json_t *tools = json_object_get(json_object_get(message, "result"), "tools");
    for (size_t i = json_array_size(tools); i-- > 0;) {
        const char *name = json_text_at(json_array_get(tools, i), "name");
        if (!name || name_filters_judge(&filters, name, NULL) == ACTION_DENY)
            json_array_remove(tools, i);
    }
}

/* The scanner does not decode keys, and takes an array's items for the array itself. */
static bool is_plain(const json_t *message, const char *bytes, size_t len)
{
    const json_t *found = json_object_get(message, "result");
    const json_t *tools = json_object_get(found, "tools");
    for (size_t i = 0; i < json_array_size(tools); i++) {
        const json_t *tool = json_array_get(tools, i);
        if (json_is_array(tool) || json_is_array(json_object_get(tool, "name")))
            return false;
    }
    return json_is_object(found) && len <= FACT_NAME_MAX && !memchr(bytes, '\\', len) &&
           !memchr(bytes, '\0', len);
}

static int run_mcp_reply(const char *bytes, size_t len, struct buf *result)
{
    AUTO(outcome_free) struct outcome outcome = { 0 };
    TRY(pass_twice(PROTOCOL_MCP, STATUS_OK, bytes, len, &outcome));
    REQUIRE(outcome.last.len == 0);
    if (!memmem(bytes, len, "\"tools\"", strlen("\"tools\"")))
        REQUIRE(outcome.code == 0 && same_bytes(&outcome.content, bytes, len));
    AUTO_JSON *wanted = json_loadb(bytes, len, JSON_REJECT_DUPLICATES, NULL);
    if (is_plain(wanted, bytes, len)) {
        AUTO_JSON *got = json_loads(buf_text(&outcome.content), 0, NULL);
        filter_message(wanted);
        REQUIRE(outcome.code == 0 && json_equal(got, wanted));
    }
    TRY(outcome.code);
    return buf_add(result, outcome.content.data, outcome.content.len);
}

/* The input is a body, and perhaps a NUL and an Mcp-Name. */
static int read_mcp_request(const char *bytes, size_t len, bool is_repeated, struct buf *result)
{
    AUTO_BUF struct buf text = { 0 };
    AUTO(facts_free) struct facts facts = { 0 };
    AUTO(facts_free) struct facts decoded = { 0 };
    TRY(buf_add(&text, bytes, len));
    size_t body_len = strlen(text.data);
    const struct http_head head = { .fields = { { "Mcp-Name", text.data + body_len + 1 } },
                                    .field_count = body_len < len };
    AUTO_JSON *body = json_loads(text.data, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, NULL);
    AUTO_JSON *batch = json_array();
    if (!body)
        return -EBADMSG;
    for (size_t i = 0; is_repeated && i <= len % FACT_TOOLS_MAX; i++)
        json_array_append(batch, body);
    struct error err = { 0 };
    int code = explained(mcp_read_request(&head, is_repeated ? batch : body, &facts, &err), &err);
    EXPECT(code != -ENOMEM);
    REQUIRE(code < 0 || !facts.preview == (facts.tool_count == 0));
    REQUIRE(!facts.preview || !strchr(facts.preview, '\n'));
    TRY(buf_put_facts(result, &facts));
    struct reader reader = reader_of(result->data, result->len);
    EXPECT(reader_facts(&reader, &decoded) == 0);
    return code;
}

static int run_mcp_request(const char *bytes, size_t len, struct buf *result)
{
    return read_mcp_request(bytes, len, false, result);
}

/* Many copies of a call make the preview run out of room. */
static int run_mcp_preview(const char *bytes, size_t len, struct buf *result)
{
    return read_mcp_request(bytes, len, true, result);
}

#define JSON(...) #__VA_ARGS__
#define EVENT(...) "data: " #__VA_ARGS__ "\n\n"

// clang-format off
const struct fuzz_target fuzz_targets[] = {
    { "reply-anthropic", run_anthropic, {
        SEED(JSON({"content":[{"text":"a\"b"}],"usage":{"input_tokens":3,"output_tokens":5,"iterations":[
            {"type":"compaction","input_tokens":7,"cache_read_input_tokens":2}]}})),
        SEED("event: message_start\r\n"
             EVENT({"type":"message_start","message":{"usage":{"input_tokens":3,"cache_creation_input_tokens":1}}})
             EVENT({"type":"content_block_delta","delta":{"text":"abcdef"}})
             ": ping\r\rdata: {\"type\":\"message_delta\",\n"
             "data:\"delta\":{\"stop_reason\":\"end_turn\"},\"usage\":{\"output_tokens\":5}}\n\n"
             EVENT({"type":"message_stop"})),
        SEED(EVENT({"type":"error","error":{}})) } },
    { "reply-openai", run_openai, {
        SEED(EVENT({"type":"response.created","response":{"status":"in_progress"}})
             EVENT({"type":"response.output_text.delta","delta":"abc"})
             EVENT({"type":"response.completed","response":{"output":[{}],"usage":{"input_tokens":3,
                 "input_tokens_details":{"cached_tokens":1,"cache_write_tokens":1},"output_tokens":5}}})),
        SEED(EVENT({"choices":[{"delta":{"content":"a"},"finish_reason":"stop"}],"usage":null})
             EVENT({"usage":{"prompt_tokens":3,"completion_tokens":5,"total_tokens":8}}) EVENT([DONE])),
        SEED(JSON({"status":"queued","error":null})) } },
    { "reply-gemini", run_gemini, {
        SEED(JSON([{"candidates":[{"content":{"parts":[{"text":"a"}]},"index":1}]},
            {"candidates":[{"finishReason":"STOP","index":1}],"usageMetadata":{"promptTokenCount":3,
             "cachedContentTokenCount":1,"thoughtsTokenCount":2,"totalTokenCount":9}}])),
        SEED(EVENT({"response":{"promptFeedback":{"blockReason":"OTHER"},"usageMetadata":{
            "promptTokenCount":3,"toolUsePromptTokenCount":1,"totalTokenCount":4}}})) } },
    { "reply-bedrock", run_bedrock, {
        SEED(JSON({"usage":{"inputTokens":3,"outputTokens":5,"cacheReadInputTokens":1}})),
        SEED(JSON({"inputTextTokenCount":3,"results":[{"tokenCount":5}],"embedding":[1.5]})) } },
    { "reply-aws-events", run_bedrock, {
        SEED("\0\0\0\x53\0\0\0\x17sum.\x0b:event-type\7\0\x08metadata"
             JSON({"usage":{"inputTokens":3,"outputTokens":5}}) "sum."),
        SEED("\0\0\0\x4c\0\0\0\x14sum.\x0b:event-type\7\0\5chunk"
             JSON({"bytes":"eyJnZW5lcmF0aW9uIjoiYWJjZCJ9"}) "sum."),
        SEED("\0\0\0\x26\0\0\0\x16sum.\x0d:message-type\7\0\5errorsum.") } },
    { "reply-websocket", run_websocket, {
        SEED("\x81\x1b" JSON({"type":"response.created"})
             "\x01\x1d{\"type\":\"response.completed\"," "\x89\0"
             "\x80\x3a\"response\":{\"usage\":{\"input_tokens\":3,\"output_tokens\":5}}}" "\x88\0"),
        SEED("\x81\x10" JSON({"type":"error"}) "\x81\x1a" JSON({"type":"response.failed"})) } },
    { "reply-forgery", run_forgery, {
        SEED(JSON({"usage":{"input_tokens":1,"output_tokens":1}})),
        SEED("\\\"}],\"usage\":{}}\n\ndata: "),
        SEED("[[[[[[[[[[[[[[[[{\"a\":[\"]\",{}],\"b\":null}]]]]]]]]]]]]]]]]") } },
    { "mcp-reply", run_mcp_reply, {
        SEED(JSON({"result":{"tools":[{"name":"b"},{"x":[1],"name":"a"}, 7, {"name":"ab"}]}})),
        SEED("id: 1\ndata: [{\"result\":{\"tools\":[{\"name\":\ndata:\"\\u0061\"},1\ndata:]}}]\n\n") } },
    { "mcp-request", run_mcp_request, {
        SEED(JSON([{"id":1,"method":"tools/call","params":{"name":"a","arguments":{"b":"\u202e","c":[]}}},
            {"id":"x","method":"ping"},{"id":2,"result":{}}])),
        SEED(JSON({"method":"tools/call","params":{"name":"a"}}) "\0=?base64?YQ==?="),
        SEED(JSON({"method":"tools/call","params":{"name":"a"},"param\u017f":{}})) } },
    { "mcp-preview", run_mcp_preview, {
        SEED(JSON({"method":"tools/call","params":{"name":"a","arguments":{"b":1,
            "c":"a text that is longer than the room that each of so many calls has \u00e9","d":2}}})) } },
    { 0 },
};
// clang-format on
