/* What the inspector makes of a model request. In these bodies ' stands for ". */
#include "unit.h"

#include "confined/inspector/request.h"
#include "confined/inspector/strict_json.h"
#include "lib/base/text.h"
#include "lib/link/inspector.h"
#include "lib/policy/operations.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#define JSON_TYPE "Content-Type: application/json\r\n"
#define AUTO_FACTS AUTO(facts_free)

struct api {
    enum protocol protocol;
    const char *target;
    const char *headers; /* NULL for JSON_TYPE */
    const char *method;  /* NULL for POST */
};

static const struct api messages = { PROTOCOL_ANTHROPIC, "/v1/messages?beta=true" };
static const struct api responses = { PROTOCOL_OPENAI, "/v1/responses" };
static const struct api chat = { PROTOCOL_OPENAI, "/v1/chat/completions" };
static const struct api completions = { PROTOCOL_OPENAI, "/v1/completions" };
static const struct api websocket = { PROTOCOL_OPENAI, "/v1/responses",
                                      "Connection: upgrade\r\nUpgrade: websocket\r\n", "GET" };
static const struct api gemini = { PROTOCOL_GEMINI, "/v1beta/models/g:generateContent" };
static const struct api converse = { PROTOCOL_BEDROCK, "/model/b/converse" };
static const struct api invoke = { PROTOCOL_BEDROCK, "/model/b/invoke" };
static const struct api count_tokens = { PROTOCOL_BEDROCK, "/model/b/count-tokens" };

static struct facts inspect_bytes(const struct api *at, const char *body, size_t len)
{
    AUTO_FREE char *text = text_format("%s %s HTTP/1.1\r\nHost: api.test\r\n%s\r\n",
                                       at->method ?: "POST", at->target, at->headers ?: JSON_TYPE);
    AUTO(http_head_free) struct http_head head = { 0 };
    assert_true(http_parse_request(text, strlen(text), &head, NULL) > 0);
    struct facts facts = { 0 };
    assert_int_equal(request_inspect(at->protocol, "api.test", &head, body, len, &facts), 0);
    return facts;
}

static struct facts inspect(const struct api *at, const char *body)
{
    AUTO_FREE char *json = strdup(body);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    return inspect_bytes(at, json, strlen(json));
}

static void check(const char *body, const char *got, const char *wanted)
{
    if (!text_equal(got, wanted))
        print_error("for %s\n", body);
    assert_string_equal(got, wanted);
}

/* WANTED lists each use as "CLASS NAME [[*.]HOST:PORT]". */
static void uses(const struct api *at, const char *body, const char *wanted)
{
    AUTO_FACTS struct facts facts = inspect(at, body);
    AUTO_BUF struct buf got = { 0 };
    for (const struct tool_use *use = facts.tools; use && use < facts.tools + facts.tool_count;
         use++) {
        buf_printf(&got, "%s%s %s", got.len ? ", " : "", tool_class_names[use->class], use->name);
        if (use->place.host[0])
            buf_printf(&got, " %s%s:%u", use->with_subdomains ? "*." : "", use->place.host,
                       use->place.port);
    }
    check(body, facts.fault ?: buf_text(&got), wanted);
}

static void harmless(const struct api *at, const char *body)
{
    uses(at, body, "");
}

static void check_fault(struct facts facts, const char *body, const char *cause)
{
    const char *fault = facts.fault ?: "no fault";
    check(body, strstr(fault, cause) ? cause : fault, cause);
    assert_null(strstr(fault, "secret"));
    facts_free(&facts);
}

static void refused(const struct api *at, const char *body, const char *cause)
{
    check_fault(inspect(at, body), body, cause);
}

static void models(const struct api *at, const char *body, const char *wanted)
{
    AUTO_FACTS struct facts facts = inspect(at, body);
    AUTO_BUF struct buf got = { 0 };
    for (size_t i = 0; i < facts.models.count; i++)
        buf_printf(&got, "<%s>", facts.models.items[i]);
    check(body, facts.fault ?: buf_text(&got), wanted);
}

/* The facts of a request that is readable, less its lists. */
static struct facts figures(const struct api *at, const char *body)
{
    AUTO_FACTS struct facts facts = inspect(at, body);
    check(body, facts.fault ?: "", "");
    return (struct facts){ .is_billed = facts.is_billed,
                           .input_bytes = facts.input_bytes,
                           .output_most = facts.output_most,
                           .has_hidden_input = facts.has_hidden_input };
}

#define AT(...) (&(struct api){ __VA_ARGS__ })
#define BLOCK(block) "{'messages':[{'role':'user','content':[" block "]}]}"
#define ITEM(item) "{'input':[" item "]}"
#define PART(part) "{'contents':[{'parts':[" part "]}]}"
#define TOOL(tool) "{'tools':[" tool "]}"
#define URL "'https://far.test/x'"
#define AT_FAR " far.test:443"
#define IMAGE "{'type':'image','source':{'type':'url','url':" URL "}}"
#define SCHEMA "{'properties':{'url':{'default':" URL "},'tools':{'type':'array'},'Type':{}}}"

static void paths_are_known_by_their_plain_suffix(void **state)
{
    static const struct {
        enum protocol protocol;
        const char *path;
        enum operation_kind kind;
        bool resembles;
    } cases[] = {
        { PROTOCOL_ANTHROPIC, "/gateway/v1/messages", OPERATION_POSTS, true },
        { PROTOCOL_ANTHROPIC, "/v1/Messages", OPERATION_UNKNOWN, true },
        { PROTOCOL_ANTHROPIC, "/v1/messages/", OPERATION_UNKNOWN, true },
        { PROTOCOL_ANTHROPIC, "/v1//messages", OPERATION_UNKNOWN, true },
        { PROTOCOL_ANTHROPIC, "/v1/messages;a", OPERATION_UNKNOWN, true },
        { PROTOCOL_ANTHROPIC, "/v1/%6dessages", OPERATION_UNKNOWN, true },
        { PROTOCOL_ANTHROPIC, "/v1/messages/batches", OPERATION_UNKNOWN, false },
        { PROTOCOL_ANTHROPIC, "/v1/models/claude", OPERATION_LISTS, false },
        { PROTOCOL_OPENAI, "/backend-api/codex/responses", OPERATION_CONVERSES, true },
        { PROTOCOL_OPENAI, "/openai/deployments/d/chat/completions", OPERATION_POSTS, true },
        { PROTOCOL_OPENAI, "/v1/Chat/completions", OPERATION_UNKNOWN, true },
        { PROTOCOL_OPENAI, "/v1/messages", OPERATION_UNKNOWN, false },
        { PROTOCOL_GEMINI, "/v1/publishers/google/models/g:countTokens", OPERATION_POSTS, true },
        { PROTOCOL_GEMINI, "/v1beta/models/g", OPERATION_LISTS, false },
        { PROTOCOL_GEMINI, "/v1beta/models/g:predict", OPERATION_UNKNOWN, false },
        { PROTOCOL_GEMINI, "/v1beta/models/g%3Apredict", OPERATION_UNKNOWN, false },
        { PROTOCOL_GEMINI, "/v1beta/models/g%3AgenerateContent", OPERATION_UNKNOWN, true },
        { PROTOCOL_GEMINI, "/v1beta/models/g:predict:countTokens", OPERATION_UNKNOWN, true },
        { PROTOCOL_BEDROCK, "/model/arn%3Aaws%3Aprofile%2Fb/invoke", OPERATION_POSTS, true },
        { PROTOCOL_BEDROCK, "/model/%62/invoke", OPERATION_UNKNOWN, true },
        { PROTOCOL_BEDROCK, "/async-invoke", OPERATION_UNKNOWN, false },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_int_equal(operation_kind_of(cases[i].protocol, cases[i].path), cases[i].kind);
        assert_int_equal(operation_resembles(cases[i].protocol, cases[i].path), cases[i].resembles);
    }
}

static void a_pattern_is_tried_on_the_providers_own_paths(void **state)
{
    assert_true(operation_is_matched(PROTOCOL_OPENAI, "/backend-api/**"));
    assert_false(operation_is_matched(PROTOCOL_OPENAI, "/backend-api/wham/**"));
    assert_true(operation_is_matched(PROTOCOL_GEMINI, "/v1beta/models/gemini-*"));
    assert_false(operation_is_matched(PROTOCOL_GEMINI, "/v1beta/models/*:predict"));
    assert_true(operation_is_matched(PROTOCOL_GEMINI, "/v1/projects/mine/**"));
    assert_false(operation_is_matched(PROTOCOL_GEMINI, "/v1beta/files/**"));
    assert_true(operation_is_matched(PROTOCOL_BEDROCK, "/model/**"));
    assert_false(operation_is_matched(PROTOCOL_ANTHROPIC, "/v1/messages/batches/*"));
}

static void json_that_parsers_read_differently_is_refused(void **state)
{
    harmless(&messages, " {'a':{'secret':1},'b':{'secret':2}}\n");
    refused(&messages, "{'a':{'secret':1,'secret':2}}", "repeated key");
    refused(&messages, "{'\\u00e9':1,'\xc3\xa9':2}", "repeated key");
    refused(&messages, "{'t\\u006fols':[]}", "needless escape");
    refused(&messages, "{'mcp\\u005fservers':[]}", "needless escape");
    refused(&messages, "{'tools\\u0000secret':[]}", "NUL in a key");
    refused(&messages, "{}{'secret':1}", "second value");
    refused(&messages, "{} secret", "second value");
    refused(&messages, "\xef\xbb\xbf{}", "byte-order mark");
    refused(&messages, "{'a':'\xc0\xa2'}", "UTF-8");
    refused(&messages, "{'a':'\xed\xa0\x80'}", "UTF-8");
    refused(&messages, "{'a':'secret", "ends too soon");
    refused(&messages, "", "empty");
    refused(&messages, "[{}]", "must be an object");
    static const char *const invalid[] = { "{'a':1,}",        "{'a':01}",   "{'a':NaN}",
                                           "{'a':1.}",        "{'a':'\n'}", "{'a':'\\x'}",
                                           "{'a':'\\u+123'}", "{a:1}",      "{'a':[1 2]}",
                                           "{/**/}" };
    for (size_t i = 0; i < COUNT(invalid); i++)
        refused(&messages, invalid[i], "is not valid");
}

static void odd_json_from_honest_clients_is_read(void **state)
{
    harmless(&messages, "{'\\u00e9\\u003c\\'\\n\\/':'\\u0000\\ud800\\u0041\\udc00'}");
    harmless(&messages, "{'a':[123456789012345678901234567890,-1e999,1E-999,-0]}");
    const char text[] = "[9007199254740993,\"\\ud83d\\ude00\\ud83d\\u0000\"]";
    AUTO_JSON *value = NULL;
    assert_int_equal(strict_json_parse(text, strlen(text), &value, NULL), 0);
    assert_true(json_integer_value(json_array_get(value, 0)) == 9007199254740993);
    assert_int_equal(json_string_length(json_array_get(value, 1)), 8);
    assert_memory_equal(json_string_value(json_array_get(value, 1)), "\xf0\x9f\x98\x80\xef\xbf\xbd",
                        8);
}

static void repeat(struct buf *out, const char *text, size_t count)
{
    while (count-- > 0)
        assert_int_equal(buf_add_text(out, text), 0);
}

static void depth_and_the_number_of_values_are_bounded(void **state)
{
    for (size_t extra = 0; extra <= 1; extra++) {
        AUTO_BUF struct buf deep = { 0 };
        repeat(&deep, "{'a':", STRICT_JSON_DEPTH_MAX + extra);
        repeat(&deep, "0", 1);
        repeat(&deep, "}", STRICT_JSON_DEPTH_MAX + extra);
        check_fault(inspect(&messages, deep.data), "deep", extra ? "nested" : "no fault");
        AUTO_BUF struct buf wide = { 0 };
        repeat(&wide, "{'a':[", 1);
        repeat(&wide, "0,", STRICT_JSON_VALUES_MAX - 3 + extra);
        repeat(&wide, "0]}", 1);
        check_fault(inspect(&messages, wide.data), "wide", extra ? "values" : "no fault");
        AUTO_BUF struct buf urls = { 0 };
        repeat(&urls, "{'urls':[", 1);
        repeat(&urls, "'a',", 9999 + extra);
        repeat(&urls, "'a']}", 1);
        check_fault(inspect(&messages, urls.data), "urls", extra ? "10000 times" : "no fault");
    }
}

static void only_a_type_that_means_json_is_taken(void **state)
{
    static const char *const good[] = { "",
                                        "Content-Type: Application/JSON ; charset=\"UTF-8\"\r\n",
                                        "Content-Type: application/x-www-form-urlencoded\r\n",
                                        "Content-Encoding: identity\r\n" };
    static const char *const bad[] = {
        "Content-Type: text/plain\r\n",
        "Content-Type: application/json-seq\r\n",
        "Content-Type: application/json; charset=utf-7\r\n",
        "Content-Type: application/json; charset=utf-8; charset=utf-16\r\n",
        JSON_TYPE JSON_TYPE,
        JSON_TYPE "Content_Type: text/plain\r\n",
        JSON_TYPE "Connection: content-type\r\n",
    };
    for (size_t i = 0; i < COUNT(good); i++)
        harmless(AT(PROTOCOL_OPENAI, "/v1/responses", good[i]), "{'input':'a=b'}");
    for (size_t i = 0; i < COUNT(bad); i++)
        refused(AT(PROTOCOL_OPENAI, "/v1/responses", bad[i]), "{}", "ype");
}

static void pack(const char *encoding, const char *bytes, size_t len, struct buf *out)
{
    const size_t room = MIB;
    char *into = buf_reserve(out, room);
    if (text_equal(encoding, "zstd")) {
        size_t size = ZSTD_compress(into, room, bytes, len, 1);
        assert_false(ZSTD_isError(size));
        buf_commit(out, size);
        return;
    }
    z_stream stream = { .next_in = (const Bytef *)bytes,
                        .avail_in = len,
                        .next_out = (Bytef *)into,
                        .avail_out = room };
    int bits = text_equal(encoding, "gzip") ? 31 : 15;
    assert_int_equal(deflateInit2(&stream, 1, Z_DEFLATED, bits, 8, Z_RLE), Z_OK);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    buf_commit(out, stream.total_out);
    deflateEnd(&stream);
}

static struct facts inspect_packed(const char *encoding, const char *bytes, size_t len)
{
    AUTO_FREE char *headers = text_format(JSON_TYPE "Content-Encoding: %s\r\n", encoding);
    return inspect_bytes(AT(PROTOCOL_OPENAI, "/v1/responses", headers), bytes, len);
}

static const char *const encodings[] = { "gzip", "deflate", "zstd" };

static void a_compressed_body_is_one_whole_stream(void **state)
{
    static const char body[] = "{\"tools\":[{\"type\":\"web_search\"}]}";
    for (size_t i = 0; i < COUNT(encodings); i++) {
        AUTO_BUF struct buf packed = { 0 };
        pack(encodings[i], body, strlen(body), &packed);
        AUTO_FACTS struct facts facts = inspect_packed(encodings[i], packed.data, packed.len);
        assert_null(facts.fault);
        assert_int_equal(facts.tool_count, 1);
        assert_int_equal(facts.input_bytes, strlen(body));
        check_fault(inspect_packed(encodings[i], packed.data, packed.len - 1), "cut", "one whole");
        check_fault(inspect_packed(encodings[i], packed.data, packed.len + 1), "NUL", "one whole");
        check_fault(inspect_packed(encodings[(i + 1) % 3], packed.data, packed.len), "other",
                    "one whole");
        check_fault(inspect_packed("gzip, gzip", packed.data, packed.len), "stacked", "one of");
        check_fault(inspect_packed("br", packed.data, packed.len), "unknown", "one of");
        check_fault(inspect_packed("gzip\r\nContent-Encoding: zstd", packed.data, packed.len),
                    "twice", "repeated");
        pack(encodings[i], " ", 1, &packed);
        check_fault(inspect_packed(encodings[i], packed.data, packed.len), "two", "one whole");
    }
}

static void a_zstd_window_is_bounded(void **state)
{
    /* A frame of one raw block, whose sixth byte gives a window of 2 to the 10 + BYTE / 8. */
    char frame[] = "\x28\xb5\x2f\xfd\x00\x68\x11\x00\x00{}";
    check_fault(inspect_packed("zstd", frame, sizeof frame - 1), "8 MiB", "no fault");
    frame[5] = 0x70;
    check_fault(inspect_packed("zstd", frame, sizeof frame - 1), "16 MiB", "window");
}

static void a_bomb_is_refused(void **state)
{
    AUTO_FREE char *zeros = calloc(INSPECTED_BODY_MAX + 1, 1);
    assert_non_null(zeros);
    check_fault(inspect_bytes(&responses, zeros, INSPECTED_BODY_MAX + 1), "plain", "too large");
    for (size_t i = 1; i < COUNT(encodings); i++) {
        for (size_t extra = 0; extra <= 1; extra++) {
            AUTO_BUF struct buf packed = { 0 };
            pack(encodings[i], zeros, INSPECTED_BODY_MAX + extra, &packed);
            check_fault(inspect_packed(encodings[i], packed.data, packed.len), encodings[i],
                        extra ? "too large" : "JSON is not valid");
        }
    }
}

static void keys_are_read_as_any_server_might(void **state)
{
    uses(&responses, "{'TOOLS':[{'type':'web_search'}]}", "fetch web_search");
    uses(&responses, "{'tool\xc5\xbf':[{'type':'web_search'}]}", "fetch web_search");
    uses(&responses, "{'networ\xe2\x84\xaa_policy':{}}", "fetch network_policy");
    refused(&responses, "{'tools':[],'Tools':[]}", "'tools' repeated");
    refused(&responses, TOOL("{'type':'function','TYPE':'mcp'}"), "'type' repeated");
    refused(&gemini, "{'generation_config':{},'generationConfig':{}}", "repeated");
    refused(&responses, "{'Model':'m'}", "'model' in a spelling");
    /* A server that ignores these spellings would run the tool without its restriction. */
    refused(&responses, TOOL("{'type':'web_search','External_web_access':false}"), "spelling");
    refused(&messages, TOOL("{'type':'web_fetch_20250910','allowedDomains':['a.test']}"),
            "spelling");
    harmless(&messages, BLOCK("{'type':'tool_use','input':{'type':1,'Type':2}}"));
}

static void a_url_has_a_place_only_if_every_parser_agrees(void **state)
{
    static const char *const cases[][2] = {
        { "https://Far.Test/x?to=a@b", AT_FAR },
        { "http://far.test", " far.test:80" },
        { "https://far.test:8443?x", " far.test:8443" },
        { "https://near.test@far.test/", "" },
        { "https://near.test#@far.test/", "" },
        { "https://near.test\\\\.far.test/", "" },
        { "https://near.test\\u0000.far.test/", "" },
        { "https://near.test%2e.far.test/", "" },
        { "https://near.test /", "" },
        { "https://near.test/\\r\\nHost: far.test", "" },
        { " https://far.test/", "" },
        { "https://2130706433/", "" },
        { "far.test/x", "" },
        { "ftp://far.test/", "" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_FREE char *body =
            text_format(ITEM("{'type':'input_image','image_url':'%s'}"), cases[i][0]);
        AUTO_FREE char *wanted = text_format("fetch input_image%s", cases[i][1]);
        uses(&responses, body, wanted);
    }
    harmless(&responses, ITEM("{'type':'input_image','image_url':'data:image/png;base64,AA=='}"));
}

static void an_unknown_field_that_names_a_place_is_a_fetch(void **state)
{
    uses(&messages, "{'future':{'deep':[{'webhookUrl':'far.test'}]}}", "fetch webhook_url");
    uses(&messages, "{'future':{'target':[' ht\\ttps:far.test']}}", "fetch target_url");
    uses(&responses, "{'api_base':" URL "}", "fetch api_base_url" AT_FAR);
    uses(&responses, TOOL("{'type':'function','callback':" URL "}"), "fetch callback" AT_FAR);
    uses(&responses, "{'future':{'tools':[{'type':'web_search'}]}}", "fetch web_search");
    harmless(&messages, "{'future':{'text':" URL ",'note':'see https://far.test','url':null}}");
}

static void a_live_field_cannot_pose_as_the_users_data(void **state)
{
    uses(&messages, BLOCK("{'type':'tool_use','input':{},'content':[" IMAGE "]}"),
         "fetch image" AT_FAR);
    uses(&messages, BLOCK("{'type':'image','input':{'url':" URL "}}"), "fetch url" AT_FAR);
    uses(&messages, BLOCK("{'type':'image','source':{'type':'web_search_result','url':" URL "}}"),
         "fetch image" AT_FAR);
    uses(&messages, BLOCK("{'type':'image','metadata':{'url':" URL "}}"), "fetch url" AT_FAR);
    uses(&gemini, PART("{'fileData':{'response':{'fileUri':" URL "}}}"), "fetch file_uri" AT_FAR);
    /* Nor can it take the name of a tool that the policy allows. */
    uses(&chat, BLOCK("{'image_url':{'type':'web_search','url':" URL "}}"),
         "fetch image_url" AT_FAR);
}

static void a_key_of_the_boxs_choice_does_not_name_a_tool(void **state)
{
    uses(&responses, "{'files':{'code_interpreter':" URL "}}", "fetch code_interpreter_url" AT_FAR);
    uses(&gemini, "{'files':{'googleSearch':[" URL "]}}", "fetch google_search_url" AT_FAR);
    uses(&gemini, "{'urls':{'googleSearch':" URL "}}", "fetch urls" AT_FAR);
}

static void a_list_of_pairs_is_not_text(void **state)
{
    refused(&chat, BLOCK("[['type','image_url'],['image_url'," URL "]]"), "pairs");
    refused(&responses, "{'future':[['webhook','far.test']]}", "pairs");
    harmless(AT(PROTOCOL_OPENAI, "/v1/embeddings"), "{'input':[[1,2],[3,4]]}");
    harmless(AT(PROTOCOL_OPENAI, "/v1/embeddings"), "{'input':['a'," URL "]}");
    harmless(&messages, BLOCK("{'type':'tool_use','input':{'rows':[['url'," URL "]]}}"));
}

static void a_data_url_cannot_hold_a_host(void **state)
{
    uses(&chat, BLOCK("{'image_url':'data:,@far.test/x'}"), "fetch image_url");
    uses(&chat, "{'hostnames':['data:\\u0000@far.test']}", "fetch hostnames");
    harmless(&chat, BLOCK("{'image_url':'data:text/plain,a@far.test'}"));
}

static void no_header_for_a_server_can_turn_into_its_host(void **state)
{
    static const char *const headers[] = {
        "{':authority':'a.test'}",
        "{'Host ':'a.test'}",
        "{'A':'b\\r\\nHost: a.test'}",
        "[{'name':'Host','value':'a.test'}]",
        "'Host: a.test'",
    };
#define WITH_HEADERS(headers) TOOL("{'type':'mcp','server_url':" URL ",'headers':" headers "}")
    for (size_t i = 0; i < COUNT(headers); i++) {
        AUTO_FREE char *body = text_format(WITH_HEADERS("%s"), headers[i]);
        uses(&responses, body, "mcp mcp" AT_FAR ", mcp mcp");
    }
    uses(&responses, WITH_HEADERS("{'X-Host':'a: b'}"), "mcp mcp" AT_FAR);
}

static void a_query_cannot_choose_the_model(void **state)
{
    refused(AT(PROTOCOL_OPENAI, "/v1/chat/completions?Model=secret"), "{}", "query");
    refused(AT(PROTOCOL_ANTHROPIC, "/v1/messages?beta=true&%6dodel=secret"), "{}", "query");
    harmless(AT(PROTOCOL_OPENAI, "/v1/responses?api-version=1&for=a%20model"), "{}");
}

static void anthropic_urls_are_found_at_any_depth(void **state)
{
    uses(&messages, BLOCK(IMAGE), "fetch image" AT_FAR);
    uses(&messages, BLOCK("{'type':'tool_result','content':[" IMAGE "]}"), "fetch image" AT_FAR);
    uses(&messages, BLOCK("{'type':'document','source':{'type':'content','content':[" IMAGE "]}}"),
         "fetch document" AT_FAR);
    uses(
        &messages,
        BLOCK("{'type':'web_fetch_tool_result','content':{'type':'web_fetch_result','url':'https://"
              "old.test','content':{'type':'document','source':{'type':'url','url':" URL "}}}}"),
        "fetch document" AT_FAR);
    uses(&messages, BLOCK("{'type':'image','source':{'type':'base64','data':" URL "}}"),
         "fetch image" AT_FAR);
}

static void anthropic_text_and_history_are_harmless(void **state)
{
    harmless(
        &messages,
        BLOCK("{'type':'text','text':" URL ",'citations':[{'url':" URL "}]},"
              "{'type':'tool_use','input':" IMAGE "},"
              "{'type':'server_tool_use','input':{'url':" URL "}},"
              "{'type':'tool_result','content':" URL "},"
              "{'content':{'error_message':" URL "}},"
              "{'type':'search_result','source':" URL ",'title':" URL "},"
              "{'type':'document','source':{'type':'text','data':" URL "}},"
              "{'type':'mcp_tool_listing','tools':[{'input_schema':" SCHEMA "}]},"
              "{'type':'tool_result','content':[{'type':'browser_state','tabs':[{'url':" URL
              "}]}]},"
              "{'type':'web_search_tool_result','content':[{'type':'web_search_result','url':" URL
              "}]}"));
    harmless(&messages,
             TOOL("{'name':'web_fetch','input_schema':" SCHEMA "},{'type':'bash_20250124'},"
                  "{'type':'text_editor_20250728'},{'type':'browser_toolset_20260801'}"));
    harmless(&messages, "{'system':" URL ",'output_config':{'format':{'schema':" SCHEMA "}},"
                        "'safeguards':[{'classifier_context':{'origin':{'host':'far.test'}}}]}");
}

static void anthropic_tools_have_their_classes(void **state)
{
    uses(&messages, TOOL("{'type':'web_search_20250305','blocked_domains':['a.test']}"),
         "search web_search_20250305");
    uses(&messages, TOOL("{'type':'web_search_20990101'}"), "fetch web_search_20990101");
    uses(&messages, TOOL("{'type':'code_execution_20250825'}"), "code code_execution_20250825");
    uses(&messages, TOOL("{'type':'bash_code_execution'}"), "fetch bash_code_execution");
    uses(&messages, TOOL("{'type':'web_fetch_20250910','allowed_domains':[]}"),
         "fetch web_fetch_20250910");
    uses(&messages,
         TOOL("{'type':'web_fetch_20250910','allowed_domains':['a.test/docs','*.b.test']}"),
         "fetch web_fetch_20250910 *.a.test:443, fetch web_fetch_20250910");
    uses(&messages, TOOL("{'type':'web_fetch_20990101','allowed_domains':['a.test']}"),
         "fetch web_fetch_20990101, fetch allowed_domains");
    uses(&messages,
         BLOCK("{'type':'compaction','tool_changes':[{'type':'tool_addition','tool':{'type':"
               "'tool_definition','definition':{'type':'web_fetch_20260318'}}}]}"),
         "fetch web_fetch_20260318");
    harmless(&messages,
             BLOCK("{'type':'tool_addition','tool':{'type':'tool_reference','name':'a'}},"
                   "{'type':'tool_addition','tool':{'type':'tool_definition','definition':"
                   "{'name':'a','input_schema':" SCHEMA "}}}"));
    refused(&messages, TOOL("{'type':'custom\\u0000secret'}"), "a tool must be");
    refused(&messages, TOOL("'web_fetch'"), "a tool must be");
}

static void an_mcp_server_is_confined_only_by_its_address(void **state)
{
#define SERVERS "'mcp_servers':[{'type':'url','name':'a','url':" URL "}]"
    uses(&messages, "{'tools':[{'type':'mcp_toolset','mcp_server_name':'a'}]," SERVERS "}",
         "mcp mcp_servers" AT_FAR);
    uses(&messages, "{'tools':[{'type':'mcp_toolset','mcp_server_name':'b'}]," SERVERS "}",
         "mcp mcp_toolset, mcp mcp_servers" AT_FAR);
    uses(&messages, "{'mcp_servers':[{'type':'stored','url':" URL "}]}",
         "mcp mcp_servers" AT_FAR ", mcp mcp_servers");
    harmless(&messages, "{'mcp_servers':[]}");
    uses(&responses,
         TOOL("{'type':'mcp','server_url':" URL ",'headers':{'Origin':'https://a.test'}}"),
         "mcp mcp" AT_FAR);
    uses(&responses, TOOL("{'type':'mcp','server_url':" URL ",'headers':{'HOST':'a.test'}}"),
         "mcp mcp" AT_FAR ", mcp mcp");
    uses(&responses, TOOL("{'type':'mcp','server_url':" URL ",'connector_id':'c'}"),
         "mcp mcp" AT_FAR ", mcp mcp");
    uses(&responses, TOOL("{'type':'mcp','server_url':'data:,'}"), "mcp mcp");
    uses(&responses, TOOL("{'type':'mcp','server_url':{}}"), "mcp mcp");
    uses(&gemini, TOOL("{'mcpServers':[{'streamableHttpTransport':{'url':" URL "}},{'name':'a'}]}"),
         "mcp mcp_servers" AT_FAR ", mcp mcp_servers");
}

static void openai_urls_are_found_at_any_depth(void **state)
{
    uses(
        &responses,
        ITEM("{'type':'function_call_output','output':[{'type':'input_file','file_url':" URL "}]}"),
        "fetch input_file" AT_FAR);
    uses(
        &responses,
        ITEM(
            "{'type':'computer_call_output','output':{'type':'computer_screenshot','image_url':" URL
            "}}"),
        "fetch computer_screenshot" AT_FAR);
    uses(&responses, TOOL("{'type':'image_generation','input_image_mask':{'image_url':" URL "}}"),
         "code image_generation, fetch image_url" AT_FAR);
    uses(&responses,
         "{'prompt':{'id':'p','variables':{'url':" URL ",'a':{'type':'input_image','image_url':" URL
         "}}}}",
         "fetch prompt, fetch input_image" AT_FAR);
    uses(&chat, BLOCK("{'type':'image_url','image_url':{'url':" URL "}}"),
         "fetch image_url" AT_FAR);
    uses(&chat, BLOCK("{'type':'file','file':{'file_data':" URL "}}"), "fetch file_data" AT_FAR);
    uses(&chat, BLOCK("{'type':'file','file':{'file_id':" URL "}}"), "fetch file_id" AT_FAR);
}

static void openai_text_and_history_are_harmless(void **state)
{
    harmless(&responses,
             ITEM("{'role':'user','content':" URL "},"
                  "{'type':'function_call_output','output':" URL "},"
                  "{'type':'custom_tool_call','input':" URL "},"
                  "{'type':'web_search_call','action':{'type':'open_page','url':" URL "}},"
                  "{'type':'mcp_list_tools','tools':[{'input_schema':" SCHEMA "}]},"
                  "{'content':[{'type':'output_text','annotations':[{'url':" URL "}]}]},"
                  "{'type':'additional_tools','tools':[{'type':'namespace','tools':[{'type':'"
                  "function','parameters':" SCHEMA "}]}]}"));
    harmless(&responses,
             TOOL("{'type':'shell'},{'type':'shell','environment':{'type':'local'}},{'type':'apply_"
                  "patch'},"
                  "{'type':'custom','format':{'type':'grammar','definition':" URL "}},"
                  "{'type':'tool_search','execution':'client','parameters':" SCHEMA "}"));
    harmless(&responses, "{'text':{'format':{'schema':" SCHEMA "}},'metadata':{'url':" URL "}}");
    harmless(&chat,
             "{'tools':[{'type':'function','function':{'parameters':" SCHEMA "}}],"
             "'response_format':{'json_schema':{'schema':" SCHEMA "}},'web_search_options':null}");
}

static void openai_tools_are_judged_wherever_they_are_defined(void **state)
{
#define UPDATE(tools) ITEM("{'type':'configuration_update','tools':" tools "}")
#define CHOICE(tool) "{'tool_choice':{'type':'allowed_tools','tools':[" tool "]}}"
    uses(&responses, UPDATE("{'add':[{'definition':{'type':'mcp','server_url':" URL "}}]}"),
         "mcp mcp" AT_FAR);
    uses(&responses, UPDATE("{'merge':[]}"), "fetch merge");
    harmless(&responses,
             UPDATE("{'replace':[{'definition':{'type':'function','parameters':" SCHEMA "}},"
                    "{'reference':{'type':'web_search'}}],'remove':[{'type':'shell'}]}"));
    uses(&responses, CHOICE("{'type':'mcp','server_url':" URL "}"), "mcp mcp" AT_FAR);
    harmless(&responses, CHOICE("{'type':'mcp','server_label':'a'},{'type':'web_search'}"));
}

static void openai_search_is_a_fetch_if_it_can_open_a_page(void **state)
{
    uses(&responses, TOOL("{'type':'web_search','external_web_access':false}"),
         "search web_search");
    uses(&responses, TOOL("{'type':'web_search','external_web_access':0}"), "fetch web_search");
    uses(&responses,
         TOOL("{'type':'web_search','external_web_access':false,'indexed_web_access':true}"),
         "fetch web_search");
    uses(&responses, TOOL("{'type':'web_search','filters':{'allowed_domains':['a.test']}}"),
         "fetch web_search *.a.test:443");
    uses(&responses, TOOL("{'type':'web_search_preview','external_web_access':false}"),
         "fetch web_search_preview");
    uses(&responses,
         ITEM("{'type':'tool_search_output','tools':[{'type':'namespace','tools':[{'type':'web_"
              "search'}]}]}"),
         "fetch web_search");
    uses(&chat, "{'web_search_options':{}}", "fetch web_search_options");
    uses(&chat, "{'model':'gpt-5-search-api'}", "fetch web_search_options");
    harmless(&chat, "{'model':'ft:gpt-5:research-team'}");
}

static void a_container_with_a_network_is_also_a_fetch(void **state)
{
#define INTERPRETER(container) TOOL("{'type':'code_interpreter','container':" container "}")
    uses(&responses, INTERPRETER("{'type':'auto','network_policy':{'type':'disabled'}}"),
         "code code_interpreter");
    uses(&responses,
         INTERPRETER(
             "{'type':'auto','network_policy':{'type':'allowlist','allowed_domains':['a.test']}}"),
         "code code_interpreter, fetch network_policy *.a.test:443");
    uses(&responses,
         INTERPRETER(
             "{'type':'auto','network_policy':{'type':'open','allowed_domains':['a.test']}}"),
         "code code_interpreter, fetch network_policy");
    uses(&responses, INTERPRETER("'cntr_1'"), "code code_interpreter, fetch container_reference");
    uses(&responses, TOOL("{'type':'shell','environment':{'type':'container_auto'}}"),
         "code shell");
    uses(&responses, TOOL("{'type':'shell','environment':{'type':'container_reference'}}"),
         "code shell, fetch container_reference");
}

static void a_websocket_takes_only_known_events(void **state)
{
    uses(&websocket, "{'type':'response.create','tools':[{'type':'web_search'}]}",
         "fetch web_search");
    assert_true(figures(&websocket, "{'type':'response.create','generate':false}").is_billed);
    assert_false(figures(&websocket, "{'type':'response.interrupt','response_id':'r'}").is_billed);
    uses(&websocket, "{'type':'response.interrupt','url':" URL "}", "fetch url" AT_FAR);
    refused(&websocket, "{'type':'response.inject'}", "response.create");
    assert_false(figures(&websocket, "{'type':'content_part_buffer.append'}").is_billed);
    refused(&websocket, "{'type':'response.steer'}", "response.create");
    refused(&websocket, "{}", "response.create");
    refused(AT(PROTOCOL_ANTHROPIC, "/v1/messages", websocket.headers, "GET"), "{}", "path");
}

static void gemini_is_read_in_both_cases_and_without_lists(void **state)
{
    uses(&gemini, PART("{'fileData':{'fileUri':" URL "}}"), "fetch file_uri" AT_FAR);
    uses(&gemini, "{'contents':{'parts':{'file_data':{'file_uri':'gs://bucket/a'}}}}",
         "fetch file_uri");
    uses(&gemini, PART("{'functionResponse':{'parts':[{'fileData':{'fileUri':" URL "}}]}}"),
         "fetch file_uri" AT_FAR);
    uses(&gemini, "{'tools':{'url_context':{}}}", "fetch url_context");
    uses(&gemini, "{'generateContentRequest':" TOOL("{'urlContext':[]}") "}", "fetch url_context");
    uses(&gemini,
         TOOL("{'googleSearch':{'excludeDomains':['a.test']},'codeExecution':{},'exaAiSearch':{}}"),
         "search google_search, code code_execution, fetch exa_ai_search");
    uses(&gemini, TOOL("{'retrieval':{'externalApi':{'endpoint':" URL "}}}"),
         "fetch external_api" AT_FAR);
    uses(&gemini, TOOL("{'retrieval':{'vertexAiSearch':{}}}"), "fetch vertex_ai_search");
    uses(&gemini, "{'outputConfig':{'outputUriPrefix':'gs://bucket'}}", "fetch output_uri_prefix");
    uses(&gemini, "{'cached_content':'cachedContents/a'}", "fetch cached_content");
    harmless(&gemini, PART("{'text':" URL "},{'function_call':{'args':{'url':" URL "}}},"
                           "{'functionResponse':{'response':{'fileData':{'fileUri':" URL "}}}}"));
    harmless(&gemini, "{'tools':[{'functionDeclarations':[{'parameters':" SCHEMA "}]}],"
                      "'generationConfig':{'responseJsonSchema':" SCHEMA "}}");
}

static void only_geminis_own_files_are_harmless(void **state)
{
#define FILE_AT(uri) PART("{'fileData':{'fileUri':'" uri "'}}")
    harmless(&gemini, FILE_AT("https://api.test/v1beta/files/a-1"));
    harmless(&gemini, FILE_AT("files/a-1"));
    uses(&gemini, FILE_AT("https://far.test/v1beta/files/a-1"), "fetch file_uri" AT_FAR);
    uses(&gemini, FILE_AT("https://api.test/v1beta/files/../go?to=far.test"),
         "fetch file_uri api.test:443");
}

static void geminis_query_cannot_change_the_request(void **state)
{
#define QUERY(query) AT(PROTOCOL_GEMINI, "/v1beta/models/g:streamGenerateContent?" query)
    harmless(QUERY("alt=sse&key=k"), "{}");
    refused(QUERY("alt=sse&$httpMethod=GET"), "{}", "query");
    refused(QUERY("alt=proto"), "{}", "query");
    refused(QUERY("key=k;fields=candidates"), "{}", "query");
    refused(QUERY("cachedContent=secret"), "{}", "query");
    refused(AT(PROTOCOL_GEMINI, gemini.target, "X-Goog-FieldMask: candidates\r\n"), "{}",
            "FieldMask");
}

static void bedrock_is_read_in_its_own_and_the_models_formats(void **state)
{
#define S3 "{'source':{'s3Location':{'uri':'s3://bucket/a'}}}"
    uses(&converse, BLOCK("{'toolResult':{'content':[{'video':" S3 "}]}}"), "fetch s3_location");
    uses(&converse,
         "{'toolConfig':" TOOL(
             "{'systemTool':{'name':'nova_grounding'}},{'systemTool':{'name':'browse'}}") "}",
         "search nova_grounding, fetch browse");
    uses(&converse, "{'additionalModelRequestFields':" TOOL("{'type':'web_fetch_20250910'}") "}",
         "fetch web_fetch_20250910");
    uses(AT(PROTOCOL_BEDROCK, "/model/arn%3Aaws%3Abedrock%3Ar%3A1%3Aprompt%2FP/converse"), "{}",
         "fetch prompt");
    uses(&invoke, BLOCK(IMAGE), "fetch image" AT_FAR);
    uses(&invoke, "{'mediaSource':{'s3Location':{'uri':'s3://bucket/a'}}}", "fetch s3_location");
    harmless(&converse,
             BLOCK("{'image':{'source':{'bytes':'AAAA'}}},{'toolUse':{'input':" S3 "}},"
                   "{'toolResult':{'content':[{'json':" S3 "},{'searchResult':{'source':" URL
                   "}}]}},"
                   "{'citationsContent':{'citations':[{'location':{'web':{'url':" URL "}}}]}}"));
    harmless(&converse, "{'toolConfig':" TOOL("{'toolSpec':{'inputSchema':{'json':" SCHEMA
                                              "}}},{'cachePoint':{}}") "}");
    harmless(&invoke, TOOL("{'input_schema':" SCHEMA
                           "},{'type':'function','function':{'parameters':" SCHEMA "}}"));
}

static void bedrocks_encoded_body_is_read_as_strictly(void **state)
{
#define ENCODED(base64) "{'input':{'invokeModel':{'body':'" base64 "'}}}"
    harmless(&count_tokens, ENCODED("e30="));                            /* {} */
    uses(&count_tokens, ENCODED("eyJ1cmwiOiJhIn0="), "fetch url");       /* {"url":"a"} */
    refused(&count_tokens, ENCODED("eyJhIjoxLCJhIjoyfQ=="), "repeated"); /* {"a":1,"a":2} */
    refused(&count_tokens, ENCODED("e30=e30="), "Base64");
    refused(&count_tokens, "{'input':{'invokeModel':[{'body':'e30='}]}}", "must be an object");
    uses(&count_tokens, "{'input':{'converse':" BLOCK("{'image':" S3 "}") "}}",
         "fetch s3_location");
}

static void every_model_that_may_answer_is_named(void **state)
{
    models(&messages, "{}", "<>");
    models(&messages,
           "{'fallbacks':[{'model':'b'}],'tools':[{'type':'advisor_20260301','model':'c'}],'model':"
           "'a'}",
           "<a><b><c>");
    models(&messages, "{'model':'a','fallbacks':'default'}", "<a><claude-default>");
    models(&messages, "{'model':'a','fallbacks':['b']}", "<a><b>");
    models(&chat, "{'model':'a','fallbacks':['b',{'model':'c'}]}", "<a><b><c>");
    models(&messages, BLOCK("{'type':'fallback','from':{'model':'b'},'to':{'model':'c'}}"), "<>");
    models(AT(PROTOCOL_ANTHROPIC, "/v1/publishers/anthropic/models/a%401:rawPredict"), "{}",
           "<a@1>");
    models(&responses, "{'model':'a','tools':[{'type':'image_generation','model':'b'}]}", "<a><b>");
    models(AT(PROTOCOL_OPENAI, "/openai/Deployments/d/chat/completions"), "{'model':'a'}",
           "<d><a>");
    models(&gemini, "{'requests':[{'model':'models/g'},{'model':'publishers/google/models/h'}]}",
           "<g><h>");
    models(AT(PROTOCOL_GEMINI, "/v1beta/tunedModels/g:generateContent"), "{}", "<tunedModels/g>");
    models(AT(PROTOCOL_BEDROCK, "/model/profile%2Fb%3A0/converse-stream"), "{}", "<profile/b:0>");
    refused(&messages, "{'model':'a\\u0000secret'}", "model's name");
    refused(&messages, "{'model':['a']}", "model's name");
}

static void the_cap_covers_every_answer(void **state)
{
    assert_int_equal(figures(&messages, "{'max_tokens':100}").output_most, 100);
    assert_int_equal(
        figures(&messages, "{'max_tokens':100,'fallbacks':[{'model':'b','max_tokens':300}]}")
            .output_most,
        600);
    assert_int_equal(figures(&responses, "{'max_output_tokens':1e2}").output_most, 100);
    assert_int_equal(
        figures(&chat, "{'max_tokens':1,'max_completion_tokens':100,'n':3}").output_most, 300);
    assert_int_equal(figures(&chat, "{'n':2}").output_most, 256000);
    assert_int_equal(
        figures(&completions, "{'max_tokens':10,'n':2,'best_of':3,'prompt':['a','b']}").output_most,
        60);
    assert_int_equal(figures(&completions, "{'max_tokens':10,'prompt':[1,2]}").output_most, 10);
    assert_int_equal(
        figures(&gemini, "{'generation_config':{'max_output_tokens':100,'candidateCount':2}}")
            .output_most,
        200);
    assert_int_equal(figures(&converse, "{'inferenceConfig':{'maxTokens':100}}").output_most, 100);
    assert_int_equal(figures(&invoke, "{'max_tokens':100}").output_most, 100);
    refused(&chat, "{'n':'100'}", "'n' must be a whole number");
}

static void a_cap_that_a_server_may_ignore_is_none(void **state)
{
    assert_int_equal(figures(&messages, "{'max_tokens':-1}").output_most, 0);
    assert_int_equal(figures(&messages, "{'max_tokens':1e30}").output_most, 0);
    assert_int_equal(figures(&chat, "{'max_tokens':1,'max_completion_tokens':'9999'}").output_most,
                     0);
    assert_int_equal(figures(&chat, "{'Max_Tokens':1}").output_most, 0);
    assert_int_equal(figures(&responses, "{'max_tokens':1}").output_most, 0);
    assert_int_equal(figures(&converse, "{'inference_config':{'maxTokens':1}}").output_most, 0);
    assert_int_equal(
        figures(&converse, "{'additionalModelRequestFields':{'max_tokens':1}}").output_most, 0);
    assert_int_equal(
        figures(&gemini, "{'requests':{'generationConfig':{'maxOutputTokens':1}}}").output_most, 0);
}

static void another_models_cap_is_none(void **state)
{
    assert_int_equal(figures(&messages, "{'fallbacks':[{'max_tokens':1}]}").output_most, 0);
    assert_int_equal(
        figures(&messages, "{'max_tokens':1,'tools':[{'type':'advisor_20260301'}]}").output_most,
        0);
    assert_int_equal(figures(&invoke, "{'messages':[],'max_gen_len':1}").output_most, 0);
    assert_int_equal(figures(&invoke, "{'inferenceConfig':{'maxTokens':1}}").output_most, 0);
}

static void doubt_does_not_lower_a_high_cap(void **state)
{
    assert_int_equal(figures(&chat, "{'max_tokens':300000,'N':1}").output_most, 300000);
    assert_int_equal(
        figures(&converse, "{'additionalModelRequestFields':{'max_tokens':300000}}").output_most,
        300000);
}

static void counting_tokens_is_not_billed(void **state)
{
    assert_true(figures(&messages, "{}").is_billed);
    assert_true(figures(AT(PROTOCOL_OPENAI, "/v1/responses/compact"), "{}").is_billed);
    assert_true(figures(AT(PROTOCOL_GEMINI, "/v1/models/g:embedContent"), "{}").is_billed);
    assert_false(figures(AT(PROTOCOL_ANTHROPIC, "/v1/messages/count_tokens"), "{}").is_billed);
    assert_false(figures(AT(PROTOCOL_OPENAI, "/v1/responses/input_tokens"), "{}").is_billed);
    assert_false(figures(AT(PROTOCOL_GEMINI, "/v1/models/g:countTokens"), "{}").is_billed);
    assert_false(figures(&count_tokens, "{}").is_billed);
}

static void input_that_the_size_does_not_show_is_flagged(void **state)
{
    static const char text[] = PART("{'text':'data:AAAA'}"),
                      image[] = PART("{'inlineData':{'data':'AAAA'}}");
    assert_int_equal(figures(&gemini, text).input_bytes, strlen(text));
    assert_false(figures(&gemini, text).has_hidden_input);
    assert_int_equal(figures(&gemini, image).input_bytes, strlen(image) - 4);
    assert_true(figures(&gemini, image).has_hidden_input);
    assert_true(figures(&gemini, FILE_AT("files/a")).has_hidden_input);
    assert_true(figures(&gemini, TOOL("{'googleSearch':{}}")).has_hidden_input);
    assert_true(figures(&responses, "{'previous_response_id':'r'}").has_hidden_input);
    assert_false(figures(&responses, "{'previous_response_id':null}").has_hidden_input);
    assert_true(figures(&responses, ITEM("{'id':'msg_1'}")).has_hidden_input);
    assert_true(figures(&responses, ITEM("{'type':'reasoning','id':'rs_1'}")).has_hidden_input);
    assert_true(figures(&messages, "{'thread':{'type':'continue','previous_message_id':'m'}}")
                    .has_hidden_input);
    assert_false(
        figures(&messages, "{'diagnostics':{'previous_message_id':'m'}}").has_hidden_input);
}

static void an_mcp_request_is_parsed_as_strictly(void **state)
{
    AUTO_FACTS struct facts facts =
        inspect(AT(PROTOCOL_MCP, "/mcp"), "{'id':7,'method':'tools/call','params':{'name':'a'}}");
    assert_null(facts.fault);
    assert_int_equal(facts.tool_count, 1);
    assert_string_equal(facts.ids.items[0], "7");
    refused(AT(PROTOCOL_MCP, "/mcp"), "{'method':'ping','method':'tools/call'}", "repeated key");
    refused(AT(PROTOCOL_MCP, "/mcp"), "", "empty");
    harmless(AT(PROTOCOL_MCP, "/mcp", "", "GET"), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_are_known_by_their_plain_suffix),
        cmocka_unit_test(a_pattern_is_tried_on_the_providers_own_paths),
        cmocka_unit_test(json_that_parsers_read_differently_is_refused),
        cmocka_unit_test(odd_json_from_honest_clients_is_read),
        cmocka_unit_test(depth_and_the_number_of_values_are_bounded),
        cmocka_unit_test(only_a_type_that_means_json_is_taken),
        cmocka_unit_test(a_compressed_body_is_one_whole_stream),
        cmocka_unit_test(a_zstd_window_is_bounded),
        cmocka_unit_test(a_bomb_is_refused),
        cmocka_unit_test(keys_are_read_as_any_server_might),
        cmocka_unit_test(a_url_has_a_place_only_if_every_parser_agrees),
        cmocka_unit_test(an_unknown_field_that_names_a_place_is_a_fetch),
        cmocka_unit_test(a_live_field_cannot_pose_as_the_users_data),
        cmocka_unit_test(a_key_of_the_boxs_choice_does_not_name_a_tool),
        cmocka_unit_test(a_list_of_pairs_is_not_text),
        cmocka_unit_test(a_data_url_cannot_hold_a_host),
        cmocka_unit_test(no_header_for_a_server_can_turn_into_its_host),
        cmocka_unit_test(a_query_cannot_choose_the_model),
        cmocka_unit_test(anthropic_urls_are_found_at_any_depth),
        cmocka_unit_test(anthropic_text_and_history_are_harmless),
        cmocka_unit_test(anthropic_tools_have_their_classes),
        cmocka_unit_test(an_mcp_server_is_confined_only_by_its_address),
        cmocka_unit_test(openai_urls_are_found_at_any_depth),
        cmocka_unit_test(openai_text_and_history_are_harmless),
        cmocka_unit_test(openai_tools_are_judged_wherever_they_are_defined),
        cmocka_unit_test(openai_search_is_a_fetch_if_it_can_open_a_page),
        cmocka_unit_test(a_container_with_a_network_is_also_a_fetch),
        cmocka_unit_test(a_websocket_takes_only_known_events),
        cmocka_unit_test(gemini_is_read_in_both_cases_and_without_lists),
        cmocka_unit_test(only_geminis_own_files_are_harmless),
        cmocka_unit_test(geminis_query_cannot_change_the_request),
        cmocka_unit_test(bedrock_is_read_in_its_own_and_the_models_formats),
        cmocka_unit_test(bedrocks_encoded_body_is_read_as_strictly),
        cmocka_unit_test(every_model_that_may_answer_is_named),
        cmocka_unit_test(the_cap_covers_every_answer),
        cmocka_unit_test(a_cap_that_a_server_may_ignore_is_none),
        cmocka_unit_test(another_models_cap_is_none),
        cmocka_unit_test(doubt_does_not_lower_a_high_cap),
        cmocka_unit_test(counting_tokens_is_not_billed),
        cmocka_unit_test(input_that_the_size_does_not_show_is_flagged),
        cmocka_unit_test(an_mcp_request_is_parsed_as_strictly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
