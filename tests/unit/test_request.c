#include "unit.h"

#include "host/approvals/approvals_internal.h"
#include "lib/base/text.h"
#include "lib/link/request.h"
#include "lib/mcp/mcp.h"

static void a_request_is_read_only_when_whole_and_well_formed(void **unused)
{
    AUTO_BUF struct buf message = { 0 };
    const struct request sent = { REQUEST_SECRET, true, "github", "api.test", NULL };
    struct request got;
    assert_int_equal(request_encode(&sent, &message), 0);
    for (size_t len = 0; len < message.len; len++)
        assert_int_equal(request_parse(message.data, len, &got), 0);
    assert_int_equal(request_parse(message.data, message.len, &got), message.len);
    assert_true(got.kind == REQUEST_SECRET && got.wait);
    assert_string_equal(got.host, "api.test");
    assert_string_equal(got.why, "");
    for (size_t at = 0; at < message.len; at++) {
        char was = message.data[at];
        message.data[at] = (char)0xff;
        int size = request_parse(message.data, message.len, &got);
        assert_true(size <= 0 || (got.kind == REQUEST_SECRET && strlen(got.subject) == 6));
        message.data[at] = was;
    }
    assert_int_equal(request_parse("\x7f\0\0\0", 4, &got), -EBADMSG);
}

static void look_alike_hosts_are_told_from_honest_ones(void **unused)
{
    static const char *const cases[][2] = {
        { "g1thub.com", "github.com" },
        { "api.githb.com", "github.com" },
        { "github.com.evil.test", "github.com" },
        { "github-com.test", "github.com" },
        { "my-github.com", "github.com" },
        { "registry.nprnjs.org", "npmjs.org" },
        { "wiki.c0rp.example", "corp.example" },
        { "github.com", NULL },
        { "api.github.com", NULL },
        { "gitlab.com", NULL },
        { "raw.githubusercontent.com", NULL },
        { "www.npmjs.com", NULL },
        { "wiki.corp.example", NULL },
        { "example.org", NULL },
    };
    struct rule rule = { .host = "*.corp.example" };
    const struct policy policy = { .network = { .rules = &rule, .rule_count = 1 } };
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *found = host_mistakable_for(&policy, cases[i][0]);
        assert_string_equal(found ? found : cases[i][0], cases[i][1] ? cases[i][1] : cases[i][0]);
    }
}

static int echo(void *context, const json_t *arguments, json_t **result, struct error *err)
{
    *result = json_deep_copy(arguments);
    return 0;
}

#define CALL(arguments)                                                                          \
    "{\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"echo\",\"arguments\":" arguments \
    "}}"

static void mcp_answers_each_message_as_json_rpc_asks(void **unused)
{
    static const struct mcp_parameter parameters[] = {
        { "words", MCP_STRINGS, true, "" },
        { "count", MCP_INTEGER, false, "" },
        { 0 },
    };
    static const struct mcp_tool tools[] = { { "echo", "", parameters, echo }, { 0 } };
    static const struct mcp_server server = { .name = "test", .tools = tools };
    static const char *const cases[][2] = {
        { "{\"id\":\"a\",\"method\":\"ping\"}", "\"id\":\"a\",\"result\":{}" },
        { "{\"id\":1,\"method\":\"initialize\",\"params\":{\"protocolVersion\":\"2024-11-05\"}}",
          "2024-11-05" },
        { "{\"id\":1,\"method\":\"initialize\",\"params\":7}", "2025-11-25" },
        { "{\"id\":1,\"method\":\"tools/list\"}", "\"required\":[\"words\"]" },
        { "{\"method\":\"notifications/initialized\"}", NULL },
        { "{\"id\":1,\"result\":{}}", NULL },
        { "[{\"method\":\"x\"},{\"id\":2,\"method\":\"ping\"}]", "[{\"jsonrpc\":\"2.0\",\"id\":2" },
        { "{", "\"id\":null,\"error\":{\"code\":-32700" },
        { "[]", "-32600" },
        { "{\"id\":{},\"method\":\"ping\"}", "-32600" },
        { "{\"id\":1,\"method\":\"resources/list\"}", "-32601" },
        { "{\"id\":1,\"method\":\"tools/call\"}", "-32602" },
        { CALL("3"), "-32602" },
        { CALL("{\"words\":[\"a\"],\"count\":null}"), "\"isError\":false" },
        { CALL("{}"), "needs 'words'" },
        { CALL("{\"words\":[1]}"), "needs 'words'" },
        { CALL("{\"words\":[],\"count\":\"2\"}"), "needs 'count'" },
        { CALL("{\"words\":[],\"cuont\":2}"), "no argument 'cuont'" },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_JSON *reply = mcp_reply(&server, cases[i][0], strlen(cases[i][0]));
        AUTO_BUF struct buf text = { 0 };
        json_append_to(&text, reply);
        if (cases[i][1] ? !strstr(buf_text(&text), cases[i][1]) : reply != NULL)
            assert_string_equal(buf_text(&text), cases[i][0]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_is_read_only_when_whole_and_well_formed),
        cmocka_unit_test(look_alike_hosts_are_told_from_honest_ones),
        cmocka_unit_test(mcp_answers_each_message_as_json_rpc_asks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
