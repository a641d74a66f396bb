/* In the JSON here, ' stands for ". Usage is written as "STATE input output read write". */
#include "unit.h"

#include "confined/inspector/mcp.h"
#include "confined/inspector/reply.h"
#include "confined/inspector/streams.h"
#include "lib/base/fd.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/http/websocket.h"
#include "lib/link/inspector.h"
#include "lib/policy/name_filter.h"

#include <inttypes.h>
#include <sodium.h>
#include <sys/param.h>

#define DATA(json) "data: " json "\n\n"

static void add_json(struct buf *out, const char *json)
{
    for (buf_add(out, "", 0); *json; json++)
        buf_put_u8(out, *json == '\'' ? '"' : (uint8_t)*json);
}

static void add_many(struct buf *out, char byte, size_t count)
{
    memset(buf_reserve(out, count), byte, count);
    buf_commit(out, count);
}

struct source {
    enum protocol protocol;
    uint16_t status;
    const char *content_type;
};

static void put_source(struct buf *fields, struct source source)
{
    static char *allowed[] = { "get_*", NULL }, *held[] = { "send", NULL };
    static struct name_filter filter = { .allow = { allowed, 1 }, .ask = { held, 1 } };
    buf_put_u16(fields, source.status ?: 200);
    buf_put_string(fields, source.content_type);
    if (source.protocol == PROTOCOL_MCP)
        buf_put_name_filters(fields, &(struct name_filters){ &filter, 1 });
}

struct outcome {
    int result; /* 0 if the whole reply was read */
    struct buf content;
    struct buf closings; /* each record that is not PARTIAL */
    char last[96];
    size_t content_before_last;
};

static void outcome_free(struct outcome *outcome)
{
    buf_free(&outcome->content);
    buf_free(&outcome->closings);
}

#define AUTO_OUTCOME AUTO(outcome_free) struct outcome

static void take_usage(struct reader *record, struct outcome *outcome)
{
    static const char *const states[] = { "PARTIAL", "FINAL", "UNREPORTED", "IF-WHOLE" };
    uint8_t state = reader_u8(record);
    const struct token_count count = reader_token_count(record);
    assert_int_equal(reader_finish(record), 0);
    snprintf(outcome->last, sizeof outcome->last, "%s %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64,
             states[state], count.input, count.output, count.cache_read, count.cache_write);
    if (state != USAGE_PARTIAL)
        buf_printf(&outcome->closings, "%s;", outcome->last);
    outcome->content_before_last = outcome->content.len;
}

static void take_records(struct evbuffer *out, struct outcome *outcome)
{
    struct reader records = reader_of(evbuffer_pullup(out, -1), evbuffer_get_length(out));
    while (records.left > 0) {
        size_t len;
        uint8_t kind = reader_u8(&records);
        const void *bytes = reader_blob(&records, &len);
        assert_false(records.failed);
        struct reader record = reader_of(bytes, len);
        if (kind == RECORD_USAGE)
            take_usage(&record, outcome);
        else
            buf_add(&outcome->content, bytes, len);
    }
    evbuffer_drain(out, SIZE_MAX);
}

static struct reply *start_reply(struct source source)
{
    AUTO_BUF struct buf fields = { 0 };
    put_source(&fields, source);
    struct reader reader = reader_of(fields.data, fields.len);
    struct reply *reply = NULL;
    assert_int_equal(reply_new(source.protocol, &reader, &reply), 0);
    return reply;
}

static void feed(struct reply *reply, const char *bytes, size_t len, struct outcome *outcome)
{
    struct evbuffer *out = evbuffer_new();
    outcome->result = bytes ? reply_read(reply, bytes, len, out) : reply_end(reply, out);
    take_records(out, outcome);
    evbuffer_free(out);
}

static struct outcome pass(struct source source, const struct buf *body, size_t piece)
{
    AUTO(reply_free) struct reply *reply = start_reply(source);
    struct outcome outcome = { 0 };
    for (size_t at = 0; at < body->len && outcome.result == 0; at += piece)
        feed(reply, body->data + at, MIN(piece, body->len - at), &outcome);
    if (outcome.result == 0)
        feed(reply, NULL, 0, &outcome);
    return outcome;
}

/* Read byte by byte, the reply must give no other final count on the way. */
static void expect_usage(struct source source, const struct buf *body, const char *usage)
{
    for (size_t piece = body->len > MIB ? 4096 : 1; piece <= 64 * KIB; piece *= 16) {
        AUTO_OUTCOME outcome = pass(source, body, piece);
        assert_int_equal(outcome.result, 0);
        assert_string_equal(outcome.last, usage);
        assert_int_equal(outcome.content.len, body->len);
        assert_memory_equal(buf_text(&outcome.content), buf_text(body), body->len);
        const char *final = strstr(buf_text(&outcome.closings), "FINAL");
        assert_true(!final || (usage[0] && text_after(final, usage)));
    }
}

struct example {
    struct source source;
    const char *body;
    const char *usage; /* the last record, or "" */
};

#define expect_examples(...)                                            \
    do {                                                                \
        static const struct example examples[] = { __VA_ARGS__ };       \
        for (size_t i = 0; i < COUNT(examples); i++) {                  \
            AUTO_BUF struct buf body = { 0 };                           \
            add_json(&body, examples[i].body);                          \
            expect_usage(examples[i].source, &body, examples[i].usage); \
        }                                                               \
    } while (0)

// clang-format off
#define ANTHROPIC { PROTOCOL_ANTHROPIC }
#define OPENAI { PROTOCOL_OPENAI }
#define GEMINI { PROTOCOL_GEMINI }
#define BEDROCK { PROTOCOL_BEDROCK }

#define START "{'type':'message_start','message':{'content':[],'usage':{'input_tokens':10," \
              "'cache_read_input_tokens':100,'cache_creation_input_tokens':20,'output_tokens':1}}}"
#define TEXT "{'type':'content_block_delta','delta':{'type':'text_delta','text':'twelve bytes'}}"
#define DELTA(usage) "{'type':'message_delta','delta':{'stop_reason':'end_turn'},'usage':{" usage "}}"
#define STOP "{'type':'message_stop'}"
#define ERROR "{'type':'error','error':{'type':'overloaded_error'}}"

#define CREATED "{'type':'response.created','response':{'status':'in_progress','error':null,'usage':null}}"
#define WORDS "{'type':'response.output_text.delta','delta':'twelve bytes'}"
#define USAGE "{'input_tokens':50,'input_tokens_details':{'cached_tokens':30,'cache_write_tokens':5}," \
              "'output_tokens':7,'output_tokens_details':{'reasoning_tokens':4},'total_tokens':57}"
#define ENDED(how, usage) "{'type':'response." how "','response':{'usage':" usage "}}"
#define CHUNK(finish, usage) "{'choices':[{'delta':{'content':'four'},'finish_reason':" finish "}],'usage':" usage "}"
#define CHAT_USAGE(output) "{'prompt_tokens':9,'completion_tokens':" output ",'prompt_tokens_details':{'cached_tokens':2}}"

#define CANDIDATE(rest, usage) "{'candidates':[{'content':{'parts':[{'text':'four'}]}" rest "}],'usageMetadata':{" usage "}}"
#define FINISHED ",'finishReason':'STOP'"
#define SO_FAR "'promptTokenCount':40,'totalTokenCount':40"
#define IN_ALL "'promptTokenCount':40,'cachedContentTokenCount':25,'toolUsePromptTokenCount':3," \
               "'candidatesTokenCount':6,'thoughtsTokenCount':11,'totalTokenCount':60"

static void each_providers_figures_are_normalised(void **state)
{
    expect_examples(
        { ANTHROPIC, "{'type':'message','usage':{'input_tokens':3,'cache_read_input_tokens':4,"
                     "'cache_creation_input_tokens':null,'output_tokens':5}}", "FINAL 7 5 4 0" },
        { ANTHROPIC, DATA(START) DATA(TEXT) DATA(DELTA("'output_tokens':2")) DATA(STOP), "FINAL 130 2 100 20" },
        { ANTHROPIC, DATA(START) DATA(DELTA("'input_tokens':900,'output_tokens':8")), "FINAL 1020 8 100 20" },
        { OPENAI, "{'status':'completed','error':null,'output':[{}],'usage':" USAGE "}", "FINAL 50 7 30 5" },
        { OPENAI, "{'object':'response.compaction','usage':" USAGE "}", "FINAL 50 7 30 5" },
        { OPENAI, DATA(CREATED) DATA(WORDS) DATA(ENDED("completed", USAGE)), "FINAL 50 7 30 5" },
        { OPENAI, DATA(CREATED) DATA(WORDS) DATA(ENDED("incomplete", USAGE)), "FINAL 50 7 30 5" },
        { OPENAI, CHUNK("'stop'", CHAT_USAGE("6")), "FINAL 9 6 2 0" },
        { OPENAI, DATA(CHUNK("'stop'", "null")) DATA("{'choices':[],'usage':" CHAT_USAGE("6") "}"), "FINAL 9 6 2 0" },
        { OPENAI, "{'data':[{'embedding':[0.1,-2e-3]}],'usage':{'prompt_tokens':8,'total_tokens':8}}", "FINAL 8 0 0 0" },
        { OPENAI, "{'usage':{'prompt_tokens':8,'completion_tokens':2,'total_tokens':30}}", "FINAL 8 22 0 0" },
        { GEMINI, CANDIDATE(FINISHED, IN_ALL), "FINAL 43 17 25 0" },
        { GEMINI, DATA(CANDIDATE("", SO_FAR)) DATA(CANDIDATE(FINISHED, IN_ALL)), "FINAL 43 17 25 0" },
        { GEMINI, "[" CANDIDATE("", SO_FAR) "\r\n,\r\n" CANDIDATE(FINISHED, IN_ALL) "]", "FINAL 43 17 25 0" },
        { GEMINI, DATA("{'response':" CANDIDATE(FINISHED, IN_ALL) "}"), "FINAL 43 17 25 0" },
        { GEMINI, DATA("{'promptFeedback':{'blockReason':'SAFETY'},'usageMetadata':{" SO_FAR "}}"), "FINAL 40 0 0 0" },
        { GEMINI, "{'embedding':{'values':[1]},'usageMetadata':{'promptTokenCount':4}}", "FINAL 4 0 0 0" },
        { BEDROCK, "{'usage':{'inputTokens':3,'outputTokens':5,'cacheReadInputTokens':4,"
                   "'cacheWriteInputTokens':2,'totalTokens':14}}", "FINAL 9 5 4 2" },
        { BEDROCK, "{'usage':{'input_tokens':3,'cache_read_input_tokens':4,'output_tokens':5}}", "FINAL 7 5 4 0" },
        { BEDROCK, CHUNK("'stop'", CHAT_USAGE("6")), "FINAL 9 6 2 0" },
        { BEDROCK, "{'generation':'a','prompt_token_count':3,'generation_token_count':5}", "FINAL 3 5 0 0" },
        { BEDROCK, "{'inputTextTokenCount':3,'results':[{'tokenCount':5}]}", "FINAL 3 5 0 0" },
        { BEDROCK, "{'embedding':[0.5],'inputTextTokenCount':3}", "FINAL 3 0 0 0" });
}

#define ITERATION(type, input, output) "{'input_tokens':" input ",'output_tokens':" output ",'type':'" type "'}"
#define ITERATED(list) "{'usage':{'input_tokens':10,'iterations':[" list "],'output_tokens':5}}"

static void iterations_count_once_each(void **state)
{
    expect_examples(
        { ANTHROPIC, ITERATED(ITERATION("message", "10", "5")), "FINAL 10 5 0 0" },
        { ANTHROPIC, ITERATED(ITERATION("compaction", "700", "30") "," ITERATION("message", "10", "5")), "FINAL 710 35 0 0" },
        { ANTHROPIC, ITERATED(ITERATION("advisor_message", "700", "30")), "FINAL 710 35 0 0" },
        { ANTHROPIC, ITERATED(ITERATION("message", "9", "2") "," ITERATION("fallback_message", "10", "5")), "FINAL 19 7 0 0" });
}

static void events_may_have_any_line_ends_and_comments(void **state)
{
    expect_examples(
        { OPENAI, ": hello\r\rid: 1\rdata:" ENDED("completed", USAGE) "\r\r", "FINAL 50 7 30 5" },
        { OPENAI, "\xef\xbb\xbf" "data: {'type':'response.completed',\r\n: data: }\r\ndata\r\n"
                  "data: 'response':{'usage':" USAGE "}}\r\n\r\n", "FINAL 50 7 30 5" },
        { OPENAI, "\ndata: " ENDED("completed", USAGE), "FINAL 50 7 30 5" },
        { OPENAI, ": " ENDED("completed", USAGE) "\n\n", "" },
        { OPENAI, "event: x\n data: " ENDED("completed", USAGE) "\n\n", "" });
}

static void an_answer_that_is_not_counted_is_not_final(void **state)
{
    expect_examples(
        { ANTHROPIC, DATA(START) DATA(TEXT), "PARTIAL 130 3 100 20" },
        { ANTHROPIC, DATA(START) DATA(TEXT) DATA(STOP), "UNREPORTED 130 3 100 20" },
        { ANTHROPIC, DATA(DELTA("'output_tokens':2")) DATA(STOP), "UNREPORTED 0 2 0 0" },
        { ANTHROPIC, "{'usage':{'input_tokens':3,'output_tokens':5}", "" },
        { OPENAI, "{'status':'queued','usage':{'input_tokens':0,'output_tokens':0}}", "UNREPORTED 0 0 0 0" },
        { OPENAI, DATA(CHUNK("'stop'", "null")) DATA("[DONE]"), "UNREPORTED 0 1 0 0" },
        { OPENAI, DATA(CREATED) DATA(WORDS) DATA(ENDED("failed", "null")), "UNREPORTED 0 3 0 0" },
        { OPENAI, DATA(WORDS) DATA(ENDED("incomplete", "{'input_tokens':0,'output_tokens':0}")), "UNREPORTED 0 3 0 0" },
        { OPENAI, "{'choices':[{'text':'four'}],'usage':" CHAT_USAGE("0") "}", "UNREPORTED 9 1 2 0" },
        { OPENAI, "{'choices':[{'message':{'reasoning':'four'}}],'error':{}}", "UNREPORTED 0 1 0 0" },
        { GEMINI, DATA(CANDIDATE("", IN_ALL)), "IF-WHOLE 43 17 25 0" },
        { GEMINI, DATA(CANDIDATE("", IN_ALL)) DATA("{'candidates':[{'finishReason':'OTHER'}]}"), "UNREPORTED 43 17 25 0" },
        { BEDROCK, "{'outputs':[{'text':'a'}]}", "UNREPORTED 0 0 0 0" });
}

static void a_clean_end_closes_a_count_that_came_last(void **state)
{
    expect_examples(
        { ANTHROPIC, DATA(START) DATA(TEXT) DATA("{'type':'message_delta','usage':{'output_tokens':5}}"), "IF-WHOLE 130 5 100 20" },
        { ANTHROPIC, DATA(START) DATA("{'type':'message_delta','usage':{'output_tokens':5}}") DATA(TEXT), "PARTIAL 130 5 100 20" },
        { OPENAI, DATA(CHUNK("null", "null")) DATA("{'choices':[],'usage':" CHAT_USAGE("6") "}"), "IF-WHOLE 9 6 2 0" },
        { OPENAI, DATA("{'choices':[{'delta':{}}],'usage':" CHAT_USAGE("6") "}"), "IF-WHOLE 9 6 2 0" },
        { GEMINI, DATA(CANDIDATE("", SO_FAR)) DATA("{'usageMetadata':{" IN_ALL "}}"), "IF-WHOLE 43 17 25 0" });
}

static void a_failure_is_free_only_before_any_output(void **state)
{
    expect_examples(
        { { PROTOCOL_ANTHROPIC, 429 }, ERROR, "FINAL 0 0 0 0" },
        { { PROTOCOL_ANTHROPIC, 307 }, "", "FINAL 0 0 0 0" },
        { { PROTOCOL_OPENAI, 502, "text/html" }, "<html>", "FINAL 0 0 0 0" },
        { { PROTOCOL_OPENAI, 500 }, "{'error':{},'usage':" USAGE "}", "FINAL 50 7 30 5" },
        { { PROTOCOL_ANTHROPIC, 504 }, ERROR, "UNREPORTED 0 0 0 0" },
        { { PROTOCOL_BEDROCK, 408 }, "{'message':'late'}", "UNREPORTED 0 0 0 0" },
        { { PROTOCOL_OPENAI, 524, "text/html" }, "<html>", "UNREPORTED 0 0 0 0" },
        { ANTHROPIC, DATA(START) DATA("{'type':'ping'}") DATA(ERROR), "FINAL 130 1 100 20" },
        { ANTHROPIC, DATA(START) DATA("{'type':'content_block_start'}") DATA(ERROR), "PARTIAL 130 1 100 20" },
        { OPENAI, DATA(CREATED) DATA(ENDED("failed", "null")), "FINAL 0 0 0 0" },
        { OPENAI, DATA(CREATED) DATA("{'type':'response.output_item.added'}") DATA(ERROR), "" },
        { GEMINI, "[{'error':{'code':503}}]", "FINAL 0 0 0 0" },
        { GEMINI, "[" CANDIDATE("", IN_ALL) ",{'error':{'code':503}}]", "PARTIAL 43 17 25 0" });
}

#define FORGED "{'input_tokens':1,'output_tokens':1}"

static void nothing_that_a_box_provokes_lowers_the_count(void **state)
{
    expect_examples(
        { ANTHROPIC, "{'content':[{'input':{'usage':" FORGED "}},{'text':'\\\\\\',\\'usage\\':{}'}]}", "UNREPORTED 0 5 0 0" },
        { OPENAI, DATA("{'type':'response.completed','response':{'metadata':{'usage':" FORGED "}}}"), "UNREPORTED 0 0 0 0" },
        /* With n=2 and vLLM's continuous_usage_stats. */
        { OPENAI, DATA(CHUNK("'stop'", CHAT_USAGE("1"))) DATA(CHUNK("'stop'", CHAT_USAGE("6"))) DATA("[DONE]"), "FINAL 9 6 2 0" },
        { GEMINI, DATA(CANDIDATE(",'index':1", SO_FAR)) DATA(CANDIDATE(FINISHED, "'promptTokenCount':40,'totalTokenCount':41"))
                  DATA(CANDIDATE(FINISHED ",'index':1", IN_ALL)), "FINAL 43 17 25 0" },
        /* With a figure left out, and with alt=proto. */
        { GEMINI, CANDIDATE(FINISHED, "'promptTokenCount':40,'candidatesTokenCount':6"), "FINAL 40 6 0 0" },
        { GEMINI, CANDIDATE(FINISHED, "'promptTokenCount':40,'totalTokenCount':60"), "FINAL 40 20 0 0" },
        { { PROTOCOL_GEMINI, 200, "application/x-protobuf" }, "\n" DATA(CANDIDATE(FINISHED, IN_ALL)), "UNREPORTED 0 0 0 0" },
        { { PROTOCOL_GEMINI, 200, "Text/Event-Stream; charset=utf-8" }, "\n" DATA(CANDIDATE(FINISHED, IN_ALL)), "FINAL 43 17 25 0" });
}

static void what_cannot_be_read_passes_and_is_never_final(void **state)
{
    expect_examples(
        { ANTHROPIC, DATA(START) DATA("{'type':") DATA(DELTA("'output_tokens':2")) DATA(STOP), "UNREPORTED 130 2 100 20" },
        { ANTHROPIC, DATA(START) DATA("{'a' 1}") DATA(DELTA("'output_tokens':2")) DATA(STOP), "UNREPORTED 130 2 100 20" },
        { ANTHROPIC, "{'usage':{'input_tokens':-3,'output_tokens':5}}", "UNREPORTED 0 0 0 0" },
        { ANTHROPIC, "{'usage':{'input_tokens':3,'output_tokens':5e9}}", "UNREPORTED 0 0 0 0" },
        { ANTHROPIC, "{'usage':{'input_tokens':3,'output_tokens':{}}}", "UNREPORTED 0 0 0 0" },
        { ANTHROPIC, "{'usage':{'input_tokens':3,'output_tokens':18446744073709551617}}", "UNREPORTED 0 0 0 0" });
}
// clang-format on

static void no_size_or_depth_hides_the_count(void **state)
{
    AUTO_BUF struct buf body = { 0 };
    add_json(&body, "{'content':[{'input':{'\\u0000\\ud800':99999999999999999999999,'deep':");
    add_many(&body, '[', 100000);
    add_json(&body, "{'a':']]}}\\'','usage':" FORGED "},'");
    add_many(&body, 'x', 4 * MIB);
    add_json(&body, "'");
    add_many(&body, ']', 100000);
    add_json(&body, "}}],'usage':{'input_tokens':3,'output_tokens':5}}");
    expect_usage((struct source){ PROTOCOL_ANTHROPIC }, &body, "FINAL 3 5 0 0");
}

static void the_count_comes_before_the_brace_that_completes_it(void **state)
{
    AUTO_BUF struct buf body = { 0 };
    add_json(&body, DATA(ENDED("completed", USAGE)));
    AUTO_OUTCOME outcome = pass((struct source){ PROTOCOL_OPENAI }, &body, 1);
    assert_string_equal(outcome.last, "FINAL 50 7 30 5");
    assert_string_equal(body.data + outcome.content_before_last, "}\n\n");
}

static void add_aws_header(struct buf *out, const char *name, const char *value)
{
    buf_printf(out, "%c%s\7", (int)strlen(name), name);
    buf_put_u16(out, (uint16_t)strlen(value));
    buf_add_text(out, value);
}

static void add_aws_event(struct buf *out, const char *type, const char *json)
{
    AUTO_BUF struct buf headers = { 0 };
    bool is_event = !text_ends_with(type, "Exception");
    add_aws_header(&headers, is_event ? ":event-type" : ":exception-type", type);
    add_aws_header(&headers, ":message-type", is_event ? "event" : "exception");
    buf_put_u32(out, (uint32_t)(16 + headers.len + strlen(json)));
    buf_put_u32(out, (uint32_t)headers.len);
    buf_put_u32(out, 0);
    buf_add(out, headers.data, headers.len);
    add_json(out, json);
    buf_put_u32(out, 0);
}

static void add_aws_chunk(struct buf *out, const char *json)
{
    AUTO_BUF struct buf plain = { 0 };
    char encoded[1024];
    add_json(&plain, json);
    sodium_bin2base64(encoded, sizeof encoded, (uint8_t *)plain.data, plain.len,
                      sodium_base64_VARIANT_ORIGINAL);
    AUTO_FREE char *payload = text_format("{'bytes':'%s','p':'abcd'}", encoded);
    add_aws_event(out, "chunk", payload);
}

static const struct source aws = { PROTOCOL_BEDROCK, 200, "application/vnd.amazon.eventstream" };

static void converse_stream_is_counted_by_its_metadata(void **state)
{
    AUTO_BUF struct buf body = { 0 };
    add_aws_event(&body, "messageStart", "{'role':'assistant'}");
    size_t started = body.len;
    add_aws_event(&body, "throttlingException", "{'message':'later'}");
    expect_usage(aws, &body, "FINAL 0 0 0 0");
    body.len = started;
    add_aws_event(&body, "contentBlockDelta", "{'delta':{'text':'twelve bytes'}}");
    size_t written = body.len;
    add_aws_event(&body, "throttlingException", "{'message':'later'}");
    expect_usage(aws, &body, "PARTIAL 0 3 0 0");
    body.len = written;
    add_aws_event(&body, "messageStop", "{'stopReason':'end_turn'}");
    add_aws_event(&body, "metadata",
                  "{'usage':{'inputTokens':3,'outputTokens':5,'cacheReadInputTokens':4}}");
    expect_usage(aws, &body, "FINAL 7 5 4 0");
    body.data[written + 4] = 1; /* the headers are now longer than their message */
    expect_usage(aws, &body, "PARTIAL 0 3 0 0");
}

static void invoked_streams_are_counted_inside_their_chunks(void **state)
{
    AUTO_BUF struct buf claude = { 0 };
    AUTO_BUF struct buf other = { 0 };
    add_aws_chunk(&claude, START);
    add_aws_chunk(&claude, TEXT);
    expect_usage(aws, &claude, "PARTIAL 130 3 100 20");
    add_aws_chunk(&claude, DELTA("'output_tokens':2"));
    add_aws_chunk(&claude, "{'type':'message_stop','amazon-bedrock-invocationMetrics':{"
                           "'inputTokenCount':10,'outputTokenCount':2}}");
    expect_usage(aws, &claude, "FINAL 130 2 100 20");
    add_aws_chunk(&other, "{'generation':'a','prompt_token_count':3,'generation_token_count':1}");
    add_aws_chunk(&other, "{'amazon-bedrock-invocationMetrics':{'inputTokenCount':3,"
                          "'outputTokenCount':9,'cacheWriteInputTokenCount':2}}");
    expect_usage(aws, &other, "FINAL 5 9 0 2");
}

static const struct source websocket = { PROTOCOL_OPENAI, 101 };

static void add_frame(struct buf *out, uint8_t first, const char *json)
{
    AUTO_BUF struct buf payload = { 0 };
    add_json(&payload, json);
    websocket_put_frame(out, first, NULL, payload.data, payload.len);
}

/* The reading is to stop after the first PASSED of MESSAGES, if that is not all of them. */
static void expect_closings(const char *const *messages, size_t passed, const char *closings)
{
    AUTO_BUF struct buf frames = { 0 };
    size_t count = 0, passed_len = 0;
    while (messages[count]) {
        add_frame(&frames, WEBSOCKET_FINAL | WEBSOCKET_TEXT, messages[count++]);
        passed_len = count <= passed ? frames.len : passed_len;
    }
    for (size_t piece = 1; piece <= 4096; piece *= 16) {
        AUTO_OUTCOME outcome = pass(websocket, &frames, piece);
        assert_int_equal(outcome.result, passed < count);
        assert_string_equal(buf_text(&outcome.closings), closings);
        assert_int_equal(outcome.content.len, passed_len);
        assert_memory_equal(outcome.content.data, frames.data, passed_len);
    }
}

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

static void each_request_on_a_websocket_is_closed_once(void **state)
{
    expect_closings(LIST(CREATED, WORDS, ENDED("completed", USAGE), "{'type':'codex.rate_limits'}",
                         CREATED, WORDS, ENDED("completed", "null"), CREATED,
                         ENDED("completed", USAGE)),
                    9, "FINAL 50 7 30 5;UNREPORTED 0 3 0 0;FINAL 50 7 30 5;");
}

static void a_websocket_ends_where_an_event_could_be_miscounted(void **state)
{
    expect_closings(LIST(CREATED, ERROR, ENDED("failed", "null")), 2, "FINAL 0 0 0 0;");
    expect_closings(LIST(CREATED, WORDS, ERROR, ENDED("failed", USAGE)), 3, "");
    expect_closings(LIST(CREATED, "{'type':", ENDED("completed", USAGE)), 2, "");
    expect_closings(LIST(ERROR, ENDED("failed", "null"), CREATED), 1, "FINAL 0 0 0 0;");
}

static void a_websockets_message_passes_whole_and_a_ping_at_once(void **state)
{
    enum {
        PING = WEBSOCKET_FINAL | 9
    };
    AUTO(reply_free) struct reply *reply = start_reply(websocket);
    AUTO_OUTCOME outcome = { 0 };
    AUTO_BUF struct buf frames = { 0 };
    add_frame(&frames, PING, "hello");
    size_t ping_len = frames.len;
    add_frame(&frames, WEBSOCKET_TEXT, "{'type':'response.completed',");
    add_frame(&frames, PING, "}");
    add_frame(&frames, 0, "'response':{'usage':" USAGE "}}");
    add_frame(&frames, WEBSOCKET_FINAL, "");
    feed(reply, frames.data, frames.len - 1, &outcome);
    assert_int_equal(outcome.content.len, ping_len);
    assert_string_equal(outcome.last, "");
    feed(reply, frames.data + frames.len - 1, 1, &outcome);
    assert_int_equal(outcome.content.len, frames.len);
    assert_memory_equal(outcome.content.data, frames.data, frames.len);
    assert_string_equal(outcome.last, "FINAL 50 7 30 5");
}

static const struct source mcp = { PROTOCOL_MCP };

/* WANTED is NULL for a reply that is to pass unchanged. */
static void expect_list(const char *json, const char *wanted)
{
    AUTO_BUF struct buf body = { 0 };
    AUTO_BUF struct buf filtered = { 0 };
    add_json(&body, json);
    add_json(&filtered, wanted ?: json);
    for (size_t piece = 1; piece <= 4096; piece *= 16) {
        AUTO_OUTCOME outcome = pass(mcp, &body, piece);
        assert_int_equal(outcome.result, 0);
        assert_string_equal(buf_text(&outcome.content), filtered.data);
        assert_string_equal(outcome.last, "");
    }
}

#define TOOLS(list) "{'id':1,'result':{'tools':[" list "],'nextCursor':'c'}}"
#define GET "{'inputSchema':{'name':'drop','maximum':18446744073709551615},'name':'get_a'}"
#define DROP "{'name':'drop','inputSchema':{'name':'get_a'}}"
#define SEND "{'name':'s\\u0065nd'}"

static void denied_tools_are_left_out_of_lists(void **state)
{
    expect_list(TOOLS(DROP "," GET "," DROP "," SEND "," DROP), TOOLS(GET "," SEND));
    expect_list(TOOLS(DROP ",7,'get_a',{},{'name':1},{'name':'get_\\u0000'}"), TOOLS(""));
    expect_list("[{'result':[[[[[[[[[[[[[[[[[[{'a':1}]]]]]]]]]]]]]]]]]]}," TOOLS(DROP) "]",
                "[{'result':[[[[[[[[[[[[[[[[[[{'a':1}]]]]]]]]]]]]]]]]]]}," TOOLS("") "]");
    expect_list("data: no\n\nid: 7\r\ndata: " TOOLS(GET "," DROP) "\r\nretry: 5\r\n\r\n",
                "data: no\n\nid: 7\r\ndata: " TOOLS(GET) "\r\nretry: 5\r\n\r\n");
    expect_list("data:" TOOLS(DROP ",{'name':\nid: 7\ndata:'send'}") "\n\n",
                "data:" TOOLS("\nid: 7\ndata:{'name':'send'}") "\n\n");
}

static void all_else_from_an_mcp_server_passes_unchanged(void **state)
{
    expect_list(TOOLS(" " GET " ,\n " SEND " "), NULL);
    expect_list("{'result':{'structuredContent':{'tools':[" DROP "]}}}", NULL);
    expect_list(DATA("{'method':'sampling/createMessage','params':{'tools':[" DROP "]}}"), NULL);
    expect_list("{'result':{'content':[{'text':'not finished", NULL);
    expect_list("<html>{'result'", NULL);
}

static void a_broken_tool_list_is_cut(void **state)
{
    AUTO_BUF struct buf body = { 0 };
    add_json(&body, TOOLS(GET " " DROP));
    AUTO_OUTCOME outcome = pass(mcp, &body, 4096);
    assert_int_equal(outcome.result, -EBADMSG);
    assert_true(text_ends_with(outcome.content.data, "\"get_a\"} "));
}

/* Gives the fault, or "". HEADERS are names and values. */
static const char *read_request(const char *json, const char *const *headers, struct facts *facts)
{
    static struct error err;
    AUTO_BUF struct buf text = { 0 };
    add_json(&text, json);
    AUTO_JSON *body = json_loads(text.data, JSON_ALLOW_NUL | JSON_DECODE_ANY, NULL);
    assert_non_null(body);
    struct http_head head = { 0 };
    for (; headers && *headers; headers += 2)
        head.fields[head.field_count++] = (struct http_field){ headers[0], headers[1] };
    facts_free(facts);
    return mcp_read_request(&head, body, facts, &err) < 0 ? err.text : "";
}

#define CALL(id, params) "{" id "'method':'tools/call','params':" params "}"
#define PLAIN_CALL CALL("'id':1,", "{'name':'send'}")

static void every_call_of_a_batch_is_found(void **state)
{
    AUTO(facts_free) struct facts facts = { 0 };
    const char *batch = "[" PLAIN_CALL ",{'id':'a','method':'ping'},{'id':9,'result':{}},"
                        "{'method':'tools\\/c\\u0061ll','params':{'name':'drop','arguments':"
                        "{'a':'\\n\\u202e\\u00e9','b':[0.1]}}}]";
    assert_string_equal(read_request(batch, NULL, &facts), "");
    assert_true(facts.is_batch);
    assert_int_equal(facts.tool_count, 2);
    assert_int_equal(facts.tools[1].class, TOOL_CALL);
    assert_string_equal(facts.tools[1].name, "drop");
    assert_int_equal(facts.ids.count, 2);
    assert_string_equal(facts.ids.items[1], "\"a\"");
    assert_string_equal(facts.preview, "send; drop {\"a\":\"\\n\\u202e\xc3\xa9\",\"b\":[0.1]}");
}

static void a_call_that_servers_could_read_differently_is_a_fault(void **state)
{
    const struct {
        const char *body;
        const char *const *headers;
        const char *fault;
    } cases[] = {
        { "[]", NULL, "batch" },
        { "[[" PLAIN_CALL "]]", NULL, "object" },
        { "{'method':'Tools/Call'}", NULL, "spelled" },
        { "{'method':'tools/call '}", NULL, "spelled" },
        { "{'method':'tool\\u017f/call'}", NULL, "spelled" },
        { "{'method':'tools/call\\u0000'}", NULL, "NUL" },
        { "{'method':['tools/call']}", NULL, "string" },
        { "{'Method':'tools/call'}", NULL, "spelling" },
        { CALL("'param\\u017f':{'name':'drop'},", "{'name':'send'}"), NULL, "spelling" },
        { CALL("", "{'name':'send','NAME':'drop'}"), NULL, "spelling" },
        { CALL("", "{'name':'send','Arguments':{}}"), NULL, "spelling" },
        { CALL("", "{'name':'send','_meta':{},'_META':{}}"), NULL, "spelling" },
        { CALL("", "{'name':['send']}"), NULL, "params.name" },
        { CALL("", "{'name':'get_a\\u0000'}"), NULL, "params.name" },
        { CALL("", "{'name':'send '}"), NULL, "params.name" },
        { CALL("", "['send']"), NULL, "params.name" },
        { CALL("'id':{},", "{'name':'send'}"), NULL, "an id" },
        { PLAIN_CALL, LIST("Mcp-Method", "tools/list"), "Mcp-Method" },
        { "{'id':1,'result':{}}", LIST("mcp_method", "tools/call"), "Mcp-Method" },
        { PLAIN_CALL, LIST("Mcp-Name", "send", "MCP-NAME", "drop"), "Mcp-Name" },
        { PLAIN_CALL, LIST("Mcp-Name", "=?base64?ZHJvcA==?="), "Mcp-Name" },
        { PLAIN_CALL, LIST("Mcp-Name", "=?base64?c2VuZAB4?="), "Mcp-Name" },
    };
    AUTO(facts_free) struct facts facts = { 0 };
    for (size_t i = 0; i < COUNT(cases); i++)
        assert_non_null(
            strstr(read_request(cases[i].body, cases[i].headers, &facts), cases[i].fault));
    assert_int_equal(facts.ids.count, 1);
    const char *const *agreeing =
        LIST("Mcp-Method", "tools/call", "Mcp-Name", "send", "Mcp-Name", "=?base64?c2VuZA==?=");
    assert_string_equal(read_request(PLAIN_CALL, agreeing, &facts), "");
}

static void padding_hides_no_other_call_or_argument(void **state)
{
    AUTO_BUF struct buf body = { 0 };
    AUTO(facts_free) struct facts facts = { 0 };
    buf_add_text(&body, "[{'method':'tools/call','params':{'name':'many','arguments':{");
    for (int i = 0; i < 5000; i++)
        buf_printf(&body, "'key%d':%d,", i, i);
    buf_add_text(&body,
                 "'':0}}},{'method':'tools/call','params':{'name':'long','arguments':{'a':'");
    add_many(&body, 0x7f, 20000);
    buf_add_text(&body, "','to':'mallory','b':'");
    add_many(&body, 'x', 100000);
    buf_add_text(&body, "'}}}," CALL("", "{'name':'last','arguments':{'c':1}}") "]");
    assert_string_equal(read_request(body.data, NULL, &facts), "");
    assert_in_range(strlen(facts.preview), FACT_PREVIEW_MAX - 100, FACT_PREVIEW_MAX);
    assert_non_null(text_after(facts.preview, "many {\"key0\":0,"));
    assert_non_null(strstr(facts.preview, " bytes]; long {\"a\":\"\\x7f"));
    const char *padding = strstr(facts.preview, " bytes],\"to\":\"mallory\",\"b\":\"x");
    assert_non_null(padding);
    padding = strchr(padding, 'x');
    size_t shown = strspn(padding, "x");
    AUTO_FREE char *rest = text_format("[+%zu bytes]; last {\"c\":1}", 100000 + 2 - shown);
    assert_string_equal(padding + shown, rest);
}

/* The inspector's end of a link, and the broker's. */
static struct {
    struct event_base *loop;
    struct link *inspector, *broker;
} bench;

static void on_end(void *owner, const struct error *why)
{
    assert_string_equal(why->text, "no link ends");
}

static int set_up(void **state)
{
    int inspector = -1, broker = -1;
    assert_int_equal(fd_pair(&inspector, &broker), 0);
    struct link_config config = { .on_end = on_end, .max_streams = 8, .leads = true };
    bench.loop = event_base_new();
    bench.broker = link_new(bench.loop, broker, &config);
    config.handlers = inspector_handlers;
    config.leads = false;
    bench.inspector = link_new(bench.loop, inspector, &config);
    return 0;
}

static void settle(void)
{
    for (int turn = 0; turn < 50; turn++)
        event_base_loop(bench.loop, EVLOOP_NONBLOCK | EVLOOP_ONCE);
}

static int tear_down(void **state)
{
    link_free(&bench.broker);
    link_free(&bench.inspector);
    settle();
    event_base_free(bench.loop);
    return 0;
}

static void a_request_is_read_once_all_of_it_has_come(void **state)
{
    static const char request[] = "POST /mcp HTTP/1.1\r\nHost: api.test\r\n"
                                  "Content-Type: application/json\r\n\r\n";
    AUTO(http_head_free) struct http_head head = { 0 };
    AUTO_BUF struct buf fields = { 0 };
    AUTO_BUF struct buf body = { 0 };
    AUTO(facts_free) struct facts facts = { 0 };
    assert_true(http_parse_request(request, strlen(request), &head, NULL) > 0);
    buf_put_u8(&fields, PROTOCOL_MCP);
    buf_put_string(&fields, "api.test");
    buf_put_request(&fields, &head);
    add_json(&body, PLAIN_CALL);
    struct stream *stream = link_open(bench.broker, INSPECT_REQUEST, &fields);
    evbuffer_add(stream->output, body.data, body.len);
    settle();
    assert_int_equal(evbuffer_get_length(stream->input), 0);
    stream_finish(stream);
    settle();
    assert_true(stream->input_ended && !stream->cut);
    struct reader reader =
        reader_of(evbuffer_pullup(stream->input, -1), evbuffer_get_length(stream->input));
    assert_int_equal(reader_facts(&reader, &facts), 0);
    assert_int_equal(facts.tool_count, 1);
    assert_string_equal(facts.tools[0].name, "send");
    stream_close(&stream);
}

static struct stream *open_reply(struct source source, const struct buf *start)
{
    AUTO_BUF struct buf fields = { 0 };
    buf_put_u8(&fields, source.protocol);
    buf_put_string(&fields, "api.test");
    put_source(&fields, source);
    struct stream *stream = link_open(bench.broker, INSPECT_REPLY, &fields);
    evbuffer_add(stream->output, start->data, start->len);
    return stream;
}

/* Sends up to MOST blanks, and gives how many the inspector took. */
static size_t send_blanks(struct stream *stream, size_t most)
{
    static char blanks[STREAM_WINDOW];
    memset(blanks, ' ', sizeof blanks);
    size_t sent = 0;
    for (settle(); sent < most && stream_room(stream) > 0 && !stream->input_ended; settle()) {
        size_t len = MIN(stream_room(stream), most - sent);
        evbuffer_add(stream->output, blanks, len);
        sent += len;
    }
    return sent;
}

static void a_reader_that_stops_holds_up_the_reply_and_loses_nothing(void **state)
{
    struct stream *stream =
        open_reply((struct source){ PROTOCOL_OPENAI }, &(struct buf){ .data = "{", .len = 1 });
    size_t sent = send_blanks(stream, 16 * MIB);
    assert_in_range(sent, STREAM_WINDOW, 4 * STREAM_WINDOW);
    evbuffer_add_printf(stream->output, "\"usage\":{\"input_tokens\":3,\"output_tokens\":5}}");
    stream_finish(stream);
    struct evbuffer *records = evbuffer_new();
    for (; !stream_exhausted(stream); settle())
        evbuffer_add_buffer(records, stream->input);
    AUTO_OUTCOME outcome = { 0 };
    take_records(records, &outcome);
    assert_false(stream->cut);
    assert_int_equal(strspn(buf_text(&outcome.content) + 1, " "), sent);
    assert_string_equal(outcome.last, "FINAL 3 5 0 0");
    evbuffer_free(records);
    stream_close(&stream);
}

static void replies_hold_a_bounded_amount_alone_and_together(void **state)
{
    AUTO_BUF struct buf header = { 0 };
    websocket_put_header(&header, WEBSOCKET_FINAL | WEBSOCKET_TEXT, NULL, 2 * REPLY_HELD_MAX);
    struct stream *streams[5];
    for (size_t i = 0; i < COUNT(streams); i++) {
        streams[i] = open_reply(websocket, &header);
        send_blanks(streams[i], REPLY_HELD_MAX - MIB);
        assert_int_equal(streams[i]->cut, i == 4);
    }
    send_blanks(streams[0], 2 * MIB);
    assert_true(streams[0]->cut);
    /* What a cut stream held is free again, whichever side cut it. */
    stream_abort(&streams[1]);
    stream_abort(&streams[4]);
    stream_abort(&streams[0]);
    for (size_t i = 0; i < 2; i++) {
        streams[i] = open_reply(websocket, &header);
        send_blanks(streams[i], REPLY_HELD_MAX - MIB);
        assert_false(streams[i]->cut);
    }
    for (size_t i = 0; i < COUNT(streams); i++)
        stream_abort(&streams[i]);
}

#define LINK_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_providers_figures_are_normalised),
        cmocka_unit_test(iterations_count_once_each),
        cmocka_unit_test(events_may_have_any_line_ends_and_comments),
        cmocka_unit_test(an_answer_that_is_not_counted_is_not_final),
        cmocka_unit_test(a_clean_end_closes_a_count_that_came_last),
        cmocka_unit_test(a_failure_is_free_only_before_any_output),
        cmocka_unit_test(nothing_that_a_box_provokes_lowers_the_count),
        cmocka_unit_test(what_cannot_be_read_passes_and_is_never_final),
        cmocka_unit_test(no_size_or_depth_hides_the_count),
        cmocka_unit_test(the_count_comes_before_the_brace_that_completes_it),
        cmocka_unit_test(converse_stream_is_counted_by_its_metadata),
        cmocka_unit_test(invoked_streams_are_counted_inside_their_chunks),
        cmocka_unit_test(each_request_on_a_websocket_is_closed_once),
        cmocka_unit_test(a_websocket_ends_where_an_event_could_be_miscounted),
        cmocka_unit_test(a_websockets_message_passes_whole_and_a_ping_at_once),
        cmocka_unit_test(denied_tools_are_left_out_of_lists),
        cmocka_unit_test(all_else_from_an_mcp_server_passes_unchanged),
        cmocka_unit_test(a_broken_tool_list_is_cut),
        cmocka_unit_test(every_call_of_a_batch_is_found),
        cmocka_unit_test(a_call_that_servers_could_read_differently_is_a_fault),
        cmocka_unit_test(padding_hides_no_other_call_or_argument),
        LINK_TEST(a_request_is_read_once_all_of_it_has_come),
        LINK_TEST(a_reader_that_stops_holds_up_the_reply_and_loses_nothing),
        LINK_TEST(replies_hold_a_bounded_amount_alone_and_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
