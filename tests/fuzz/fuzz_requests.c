/* The inspector's reading of a model request. */
#include "fuzz.h"

#include "confined/inspector/request.h"
#include "confined/inspector/request_body.h"
#include "confined/inspector/strict_json.h"

#define FUZZ_DECODED_MAX (64 * KIB)

/* Jansson's own parser is the reference, where both take the input. */
static int run_json(const char *bytes, size_t len, struct buf *result)
{
    struct error err = { 0 };
    AUTO_JSON *ours = NULL;
    int code = strict_json_parse(bytes, len, &ours, &err);
    json_error_t why;
    AUTO_JSON *theirs =
        json_loadb(bytes, len, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &why);
    if (code < 0) {
        /* Jansson lets a raw NUL pass after a number or a word. */
        REQUIRE(!theirs || code != -EBADMSG || strstr(err.text, "needless escape") ||
                memchr(bytes, '\0', len));
        return explained(code, &err);
    }
    REQUIRE(theirs ? json_equal(ours, theirs)
                   : json_error_code(&why) == json_error_numeric_overflow ||
                         text_after(why.text, "invalid Unicode"));
    return json_append_to(result, ours);
}

/* The first byte chooses the encoding. With '3', there is no Content-Type. */
static int run_encoding(const char *bytes, size_t len, struct buf *result)
{
    static const char *const encodings[] = { "gzip", "deflate", "zstd", "identity" };
    if (len == 0)
        return -EINVAL;
    const struct http_head head = {
        .fields = { { "Content-Encoding", encodings[(uint8_t)bytes[0] % COUNT(encodings)] },
                    { "Content-Type", "application/json" } },
        .field_count = bytes[0] == '3' ? 1 : 2,
    };
    struct error err = { 0 };
    AUTO_BUF struct buf decoded = { .limit = FUZZ_DECODED_MAX };
    const char *body = bytes + 1;
    size_t size = len - 1;
    TRY(explained(request_body_decode(&head, &body, &size, &decoded, &err), &err));
    TRY(buf_add(result, body, size));
    if (body == bytes + 1)
        return 0;
    /* A stream ends in exactly one place. */
    REQUIRE(size <= FUZZ_DECODED_MAX);
    AUTO_BUF struct buf again = { .limit = FUZZ_DECODED_MAX };
    body = bytes + 1;
    size = len - 2;
    REQUIRE(request_body_decode(&head, &body, &size, &again, NULL) < 0);
    return 0;
}

/* The input is a target, a line end and a body. A target that starts with '!' is a WebSocket's. */
static int run_request(enum protocol protocol, const char *bytes, size_t len, struct buf *result)
{
    const char *end = memchr(bytes, '\n', len);
    if (!end)
        return -EINVAL;
    bool is_websocket = bytes[0] == '!';
    AUTO_FREE char *target = strndup(bytes + is_websocket, (size_t)(end - bytes) - is_websocket);
    EXPECT(target);
    const struct http_head head = {
        .method = is_websocket ? "GET" : "POST",
        .target = target,
        .fields = { { "Content-Type", "application/json" },
                    { "Connection", "upgrade" },
                    { "Upgrade", "websocket" } },
        .field_count = is_websocket ? 3 : 1,
    };
    size_t size = len - (size_t)(end + 1 - bytes);
    AUTO(facts_free) struct facts facts = { 0 };
    EXPECT(request_inspect(protocol, "api.test", &head, end + 1, size, &facts) == 0);
    REQUIRE(facts.fault ? facts.fault[0] : facts.models.count > 0 && facts.input_bytes <= size);
    /* The broker stops the box over facts that it cannot decode. */
    EXPECT(buf_put_facts(result, &facts) == 0);
    struct reader reader = reader_of(result->data, result->len);
    AUTO(facts_free) struct facts decoded = { 0 };
    EXPECT(reader_facts(&reader, &decoded) == 0 && decoded.tool_count == facts.tool_count);
    return facts.fault ? -EBADMSG : 0;
}

static int run_anthropic(const char *bytes, size_t len, struct buf *result)
{
    return run_request(PROTOCOL_ANTHROPIC, bytes, len, result);
}

static int run_openai(const char *bytes, size_t len, struct buf *result)
{
    return run_request(PROTOCOL_OPENAI, bytes, len, result);
}

static int run_gemini(const char *bytes, size_t len, struct buf *result)
{
    return run_request(PROTOCOL_GEMINI, bytes, len, result);
}

static int run_bedrock(const char *bytes, size_t len, struct buf *result)
{
    return run_request(PROTOCOL_BEDROCK, bytes, len, result);
}

const struct fuzz_target fuzz_targets[] = {
    { "strict_json",
      run_json,
      {
          SEED("{\"a\":[1,-2.5e3,true,false,null],\"\\u00e9\\n\":\"\\ud83d\\ude00\\u0000\"}"),
          SEED("[\"\\ud800\",1e999,99999999999999999999]"),
          SEED("{\"\\u0061\":1,\"a\":2}"),
      } },
    { "request_encoding",
      run_encoding,
      {
          SEED("\x00\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\xab\x56\x4a\x54\xb2\x52\x4a"
               "\x44\x02\x4a\xb5\x00\x70\x66\x6f\xf7\x14\x00\x00\x00"),
          SEED("\x01\x78\x9c\xab\x56\x4a\x54\xb2\x52\x4a\x44\x02\x4a\xb5\x00\x42\x4f\x06"
               "\xa8"),
          SEED("\x02\x28\xb5\x2f\xfd\x00\x68\x11\x00\x00\x7b\x7d"),
          SEED("3{\"a\":\"&b=c\"}"),
      } },
    { "anthropic_request",
      run_anthropic,
      {
          SEED("/v1/messages\n{\"model\":\"a\",\"max_tokens\":9,\"fallbacks\":[{\"model\":"
               "\"b\"}],\"messages\":[{\"content\":[{\"type\":\"tool_result\",\"content\":"
               "[{\"type\":\"image\",\"source\":{\"type\":\"url\",\"url\":\"https://far.test:"
               "8443/x\"}}]},{\"type\":\"tool_use\",\"input\":{\"url\":\"https://far.test:"
               "8443/x\"}}]}]}"),
          SEED("/v1/messages/count_tokens\n{\"tools\":[{\"type\":\"web_fetch_20250910\","
               "\"allowed_domains\":[\"a.test/b\"]},{\"type\":\"mcp_toolset\",\"mcp_server_name"
               "\":\"s\"},{\"type\":\"bash_20250124\"}],\"mcp_servers\":[{\"type\":"
               "\"url\",\"name\":\"s\",\"url\":\"http://[2001:db8::1]/\"}]}"),
          SEED("/v1/publishers/anthropic/models/a%401:rawPredict\n{\"System\":[{\"type\":"
               "\"document\",\"source\":{\"data\":\"AAAA\"}}],\"fallbacks\":\"default\"}"),
      } },
    { "openai_request",
      run_openai,
      {
          SEED("/v1/responses\n{\"model\":\"a\",\"max_output_tokens\":9,\"input\":[{\"content\""
               ":[{\"type\":\"input_image\",\"image_url\":\"data:,\"},{\"type\":\"input_file\","
               "\"file_url\":\"https://far.test:8443/x\"}]}],\"prompt\":{\"variables\":"
               "{\"a\":\"b\"}}}"),
          SEED("!/v1/responses\n{\"type\":\"response.create\",\"tools\":[{\"type\":"
               "\"web_search\",\"external_web_access\":true,\"filters\":{\"allowed_domains\":"
               "[\"a.test\"]}},{\"type\":\"mcp\",\"server_url\":\"https://far.test:"
               "8443/x\",\"headers\":{\"Host\":\"b\"}},{\"type\":\"tool_search\",\"execution\":"
               "\"client\"}]}"),
          SEED("/v1/responses/compact\n{\"tools\":[{\"type\":\"shell\",\"environment\":"
               "{\"type\":\"container_auto\",\"network_policy\":{\"type\":\"allowlist\","
               "\"allowed_domains\":[\"a.test\"]}}},{\"type\":\"code_interpreter\","
               "\"container\":\"c\"}]}"),
          SEED("/openai/deployments/d/chat/completions\n{\"model\":\"a-search-b\",\"n\":"
               "2,\"max_tokens\":9,\"messages\":[{\"content\":[{\"image_url\":{\"url\":"
               "\"https://far.test:8443/x\"}}]}]}"),
          SEED("/v1/"
               "responses\n{\"tool_choice\":{\"tools\":[{\"type\":\"mcp\"}]},\"input\":{\"type\":"
               "\"configuration_update\",\"tools\":{\"add\":[{\"definition\":{\"type\":\"clock\"}}]"
               "}}}"),
          SEED("/v1/chat/completions?a=b\n{\"fallbacks\":[\"a\",{}],\"b\":[[\"c\",1]]}"),
          SEED("/v1/completions\n{\"prompt\":[\"a\",\"b\"],\"best_of\":3}"),
      } },
    { "gemini_request",
      run_gemini,
      {
          SEED("/v1beta/models/g:streamGenerateContent?alt=sse&key=k\n{\"contents\":"
               "{\"parts\":[{\"file_data\":{\"fileUri\":\"https://api.test/v1beta/files/a\"}},"
               "{\"inlineData\":{\"data\":\"AAAA\"}}]},\"generationConfig\":{\"max_output_token"
               "s\":9,\"candidateCount\":2}}"),
          SEED("/v1/endpoints/1:countTokens\n{\"generateContentRequest\":{\"model\":"
               "\"a/models/h\",\"tools\":[{\"urlContext\":{},\"retrieval\":{\"externalApi\":"
               "{\"endpoint\":\"https://far.test:8443/x\"}},\"mcpServers\":[{\"streamableHttpTr"
               "ansport\":{\"url\":\"https://far.test:8443/x\"}}]}]}}"),
      } },
    { "bedrock_request",
      run_bedrock,
      {
          SEED("/model/a%3Aprompt%2Fb/converse\n{\"messages\":[{\"content\":[{\"image\":"
               "{\"source\":{\"s3Location\":{\"uri\":\"s3://a/b\"}}}}]}],\"toolConfig\":"
               "{\"tools\":[{\"systemTool\":{\"name\":\"nova_grounding\"}}]},\"additionalModelR"
               "equestFields\":{\"max_tokens\":9}}"),
          SEED("/model/b/invoke\n{\"max_tokens\":9,\"messages\":[{\"content\":[{\"type\":"
               "\"image\",\"source\":{\"type\":\"url\",\"url\":\"https://far.test:8443/x\"}}]}]"
               ",\"tools\":[{\"type\":\"function\"}]}"),
          SEED("/model/b/count-tokens\n{\"input\":{\"invokeModel\":{\"body\":\"eyJ1cmwiOiJodHRw"
               "czovL2Zhci50ZXN0In0=\"}}}"),
      } },
    { 0 },
};
