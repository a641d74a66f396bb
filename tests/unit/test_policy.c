#include "unit.h"

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/policy/decide.h"
#include "lib/policy/host.h"
#include "lib/policy/merge.h"
#include "lib/policy/name_filter.h"

#define AUTO_POLICY AUTO(policy_free)

static struct error err;

static int merge_as(struct policy *policy, const char *yaml, unsigned rights)
{
    AUTO_NODE struct node document = { 0 };
    if (!policy->tier)
        TRY(policy_init(policy, &err));
    TRY(node_from_yaml(yaml, strlen(yaml), "p.yaml", &document, &err));
    TRY(policy_merge(policy, &document, &(struct source){ rights, "/etc/x", "/home/u" }, &err));
    return policy_check(policy, &err);
}

static void merge(struct policy *policy, const char *yaml)
{
    if (merge_as(policy, yaml, MAY_CONFIGURE_HOST) < 0)
        assert_string_equal(err.text, "");
}

static struct decision ask(const struct policy *policy, const char *method, const char *host,
                           const char *target)
{
    return policy_decide(policy, &(struct question){ host, 443, method, target });
}

static const char everything[] =
    "version: 1\n"
    "tier: Process\n"
    "command: [make, '', null]\n"
    "files: {read: [~/.nvm, ./a//b/], hide: ['secrets/**'], show: .env.test}\n"
    "env: {set: {CI: true, EMPTY: }, pass: [LANG]}\n"
    "secrets: {github: {env: GITHUB_TOKEN, header: X-Token}, bare: }\n"
    "network:\n"
    "  unlisted: ask\n"
    "  rules:\n"
    "    - {host: API.github.com., methods: [get], paths: ['/r/**'], secret: github, role: "
    "action}\n"
    "    - {host: git.example.com, port: '22', tunnel: yes}\n"
    "    - {host: '[2001:DB8:0::1]', private: true, action: ask}\n"
    "  hosts: {API.test: '127.0.0.1:8443', six.test: '::1'}\n"
    "  ca: [ca.pem]\n"
    "  proxy: HTTP://me:pw@Proxy.example:3128/\n"
    "  services: {5432: '127.0.0.1:5433'}\n"
    "limits: {time: 2h, memory: 1.5G, pids: 9, disk: 20G, requests: 0, upload: 100M}\n"
    "approvals: {timeout: 3s, notify: [/usr/bin/notify-send, -u]}\n"
    "checkpoints: {every: never}\n"
    "engines: {runsc: /usr/bin/runsc}\n";

static void check_everything(const struct policy *policy)
{
    const struct network_policy *network = &policy->network;
    assert_string_equal(policy->tier, "process");
    assert_string_equal(policy->command.items[2], "null");
    assert_string_equal(policy->read.items[0], "/home/u/.nvm");
    assert_string_equal(policy->read.items[1], "/etc/x/a/b");
    assert_string_equal(policy->show.items[0], ".env.test");
    assert_string_equal(strmap_get(&policy->env_set, "EMPTY"), "");
    assert_string_equal(policy_secret(policy, "github")->header, "x-token");
    assert_null(policy_secret(policy, "bare")->env);
    assert_string_equal(network->rules[0].host, "api.github.com");
    assert_string_equal(network->rules[0].methods.items[0], "GET");
    assert_string_equal(network->rules[0].origin, "p.yaml:10");
    assert_int_equal(network->rules[0].role, ROLE_ACTION);
    assert_true(policy_tunnels(policy, "git.example.com", 22));
    assert_string_equal(network->rules[2].host, "2001:db8::1");
    assert_string_equal(network->hosts[0].name, "api.test");
    assert_string_equal(network->hosts[1].dial.host, "::1");
    assert_string_equal(network->proxy, "http://me:pw@proxy.example:3128");
    assert_int_equal(network->services[0].dial.port, 5433);
    assert_int_equal(policy->limits.memory, 1536 * MIB);
    assert_int_equal(policy->limits.requests, 0);
    assert_int_equal(policy->approval_timeout_ms, 3000);
    assert_string_equal(policy_origin(policy, "limits.time"), "p.yaml:17");
}

static void every_key_is_read_and_survives_storage(void **state)
{
    AUTO_POLICY struct policy policy = { 0 }, stored = { 0 };
    merge(&policy, everything);
    check_everything(&policy);
    strmap_set(&policy.env_set, "RAW", "a\xff\\xff");
    AUTO_JSON *json = policy_to_json(&policy);
    assert_int_equal(policy_from_json(json, &stored, &err), 0);
    check_everything(&stored);
    assert_string_equal(strmap_get(&stored.env_set, "RAW"), "a\xff\\xff");
    AUTO_JSON *again = policy_to_json(&stored);
    assert_true(json_equal(json, again));
}

static void merging_twice_changes_nothing(void **state)
{
    AUTO_POLICY struct policy policy = { 0 };
    merge(&policy, everything);
    AUTO_JSON *once = policy_to_json(&policy);
    merge(&policy, everything);
    AUTO_JSON *twice = policy_to_json(&policy);
    assert_true(json_equal(once, twice));
}

static void hosts_have_one_spelling(void **state)
{
    static const char *const good[][2] = {
        { "Example.COM.:8443", "example.com:8443" },
        { "192.0.2.1", "192.0.2.1" },
        { "[2001:DB8:0:0::1]:1", "[2001:db8::1]:1" },
        { "[::1]", "[::1]" },
        { "1a._b-c.0xg", "1a._b-c.0xg" },
    };
    static const char *const bad[] = {
        "",
        ".",
        "a..b",
        "a.b..",
        "u@a.test",
        "a.test:",
        "a.test:0",
        "a:65536",
        "a:1:2",
        "2130706433",
        "0x7f000001",
        "127.1",
        "0177.0.0.1",
        "1.2.3.04",
        "1.2.3.256",
        "a.0x",
        "a%2eb",
        "a b",
        "é.test",
        "*.a.test",
        "::1",
        "[::1",
        "[::1]x",
        "[fe80::1%lo]",
        "[::ffff:1.2.3.4]",
        "[::1.2.3.4]",
        "[a.test]",
        "a.test/",
    };
    struct authority read;
    for (size_t i = 0; i < COUNT(good); i++) {
        assert_int_equal(authority_parse(good[i][0], strlen(good[i][0]), &read, &err), 0);
        assert_string_equal(authority_format(read.host, read.port).text, good[i][1]);
    }
    for (size_t i = 0; i < COUNT(bad); i++)
        if (authority_parse(bad[i], strlen(bad[i]), &read, &err) == 0)
            assert_string_equal(bad[i], "(refused)");
    assert_true(authority_parse("a\0b", 3, &read, &err) < 0);
}

static void ambiguous_targets_are_refused(void **state)
{
    static const char *const good[] = {
        "/", "//a", "/.well-known/a..b/...", "/@team%2flib", "/a?x=/../%zz", "/50%25",
    };
    static const char *const bad[] = {
        "",        "*",           "a",         "/..",         "/a/./b",  "/a/%2e%2E/b",
        "/a/.%2e", "/a%2f..%2fb", "/a/..;x/b", "/a%5c..%5cb", "/a\\b",   "/%252e%252e/",
        "/a%00",   "/a%2",        "/a b",      "/a#b",        "/a/..?x",
    };
    for (size_t i = 0; i < COUNT(good); i++)
        assert_int_equal(target_check(good[i], &err), 0);
    for (size_t i = 0; i < COUNT(bad); i++)
        if (target_check(bad[i], &err) == 0)
            assert_string_equal(bad[i], "(refused)");
}

/* The plain, backtracking meaning of a pattern. */
static bool matches_slowly(const char *pattern, const char *path)
{
    if (strncmp(pattern, "/**/", 4) == 0 && matches_slowly(pattern + 3, path))
        return true;
    if (pattern[0] != '*')
        return pattern[0] == path[0] && (!path[0] || matches_slowly(pattern + 1, path + 1));
    bool may_take = path[0] && (path[0] != '/' || pattern[1] == '*');
    return matches_slowly(pattern + 1, path) || (may_take && matches_slowly(pattern, path + 1));
}

static size_t random_below(size_t bound, uint32_t *seed)
{
    *seed = *seed * 1664525 + 1013904223;
    return (*seed >> 16) % bound;
}

static void random_text(char *text, const char *alphabet, uint32_t *seed)
{
    size_t len = random_below(8, seed);
    for (size_t i = 0; i < len; i++)
        text[i] = alphabet[random_below(strlen(alphabet), seed)];
    text[len] = '\0';
}

static void patterns_match_by_segment(void **state)
{
    assert_true(path_matches("/a/*/c", "/a/b/c"));
    assert_false(path_matches("/a/*", "/a/b/c"));
    assert_true(path_matches("/a/**", "/a/b/c"));
    assert_false(path_matches("/a/**", "/ab"));
    assert_true(path_matches("/a/**/c", "/a/c"));
    uint32_t seed = 1;
    for (int round = 0; round < 100000; round++) {
        char pattern[64] = "", path[64] = "";
        random_text(pattern, "a/**", &seed);
        random_text(path, "ab/", &seed);
        assert_int_equal(path_matches(pattern, path), matches_slowly(pattern, path));
    }
}

static void whatever_is_accepted_can_be_stored_and_read_back(void **state)
{
    static const char marks[] = "{}[],:'\"*&!#-~/.$@% \n\t\\0aZ\xc3";
    uint32_t seed = 1;
    size_t accepted = 0;
    for (int round = 0; round < 20000; round++) {
        char text[sizeof everything];
        memcpy(text, everything, sizeof text);
        for (size_t edits = 1 + random_below(3, &seed); edits > 0; edits--) {
            size_t at = random_below(sizeof text - 1, &seed);
            text[at] = marks[random_below(sizeof marks - 1, &seed)];
        }
        AUTO_POLICY struct policy policy = { 0 }, stored = { 0 };
        if (merge_as(&policy, text, MAY_CONFIGURE_HOST) < 0) {
            assert_non_null(text_after(err.text, "p.yaml:"));
            continue;
        }
        accepted++;
        AUTO_JSON *json = policy_to_json(&policy);
        if (policy_from_json(json, &stored, &err) < 0)
            assert_string_equal(err.text, text);
        AUTO_JSON *again = policy_to_json(&stored);
        assert_true(json_equal(json, again));
    }
    assert_true(accepted > 100);
}

static void deny_beats_ask_beats_allow_in_any_spelling(void **state)
{
    AUTO_POLICY struct policy policy = { 0 };
    merge(&policy, "secrets: {key: }\n"
                   "network:\n"
                   "  rules:\n"
                   "  - {host: x.a.test, paths: ['/admin/**', '/@s%2fp'], action: deny}\n"
                   "  - {host: '*.a.test', secret: key}\n"
                   "  - {host: x.a.test, methods: [POST], action: ask}\n"
                   "  - {host: b.test, methods: [GET], paths: [/open/*]}\n");
    assert_string_equal(ask(&policy, "GET", "y.x.a.test", "/admin/1").secret, "key");
    assert_int_equal(ask(&policy, "GET", "x.a.test", "/?/admin/").action, ACTION_ALLOW);
    assert_int_equal(ask(&policy, "GET", "xa.test", "/").action, ACTION_DENY);
    assert_int_equal(ask(&policy, "GET", "a.test", "/").action, ACTION_DENY);
    assert_int_equal(ask(&policy, "post", "x.a.test", "/").action, ACTION_ASK);
    static const char *const denied[] = { "/admin/1",   "//admin//1",    "/%61dmin/1?x",
                                          "/admin%2f1", "/%2561dmin/..", "/@s/p" };
    for (size_t i = 0; i < COUNT(denied); i++) {
        struct decision decision = ask(&policy, "POST", "x.a.test", denied[i]);
        assert_int_equal(decision.action, ACTION_DENY);
        assert_null(decision.secret);
    }
    assert_int_equal(ask(&policy, "GET", "b.test", "/open/a%2fb").action, ACTION_ALLOW);
    assert_int_equal(ask(&policy, "GET", "b.test", "/%6fpen/a").action, ACTION_DENY);
    assert_int_equal(ask(&policy, "get", "b.test", "/open/a").action, ACTION_DENY);
}

static void unread_bytes_need_a_tunnel(void **state)
{
    AUTO_POLICY struct policy policy = { 0 };
    merge(&policy, "network:\n"
                   "  rules:\n"
                   "  - {host: '*.t.test', tunnel: true}\n"
                   "  - {host: no.t.test, action: deny}\n"
                   "  - {host: web.test}\n"
                   "  - {host: api.test, methods: [GET]}\n");
    assert_int_equal(ask(&policy, NULL, "a.t.test", NULL).action, ACTION_ALLOW);
    assert_int_equal(ask(&policy, NULL, "no.t.test", NULL).action, ACTION_DENY);
    assert_int_equal(ask(&policy, NULL, "web.test", NULL).action, ACTION_DENY);
    merge(&policy, "network: {unlisted: ask}");
    assert_int_equal(ask(&policy, NULL, "other.test", NULL).action, ACTION_ASK);
    assert_int_equal(ask(&policy, NULL, "api.test", NULL).action, ACTION_DENY);
}

static void a_granted_rule_is_checked_like_any_other(void **state)
{
    AUTO_POLICY struct policy policy = { 0 };
    merge(&policy, "network: {rules: [{host: '*.t.test', tunnel: true}]}");
    struct rule rule = { .host = "a.t.test", .port = 443, .secret = "key", .origin = "grant 1" };
    assert_true(policy_add_rule(&policy, &rule, &err) < 0);
    assert_int_equal(policy.network.rule_count, 1);
    assert_null(policy_secret(&policy, "key"));
    rule.host = "API.test";
    assert_int_equal(policy_add_rule(&policy, &rule, &err), 0);
    assert_string_equal(ask(&policy, "GET", "api.test", "/").rule->origin, "grant 1");
    assert_int_equal(policy_check(&policy, &err), 0);
}

static void tokens_and_dollars_are_read_as_people_write_them(void **state)
{
    static const struct {
        int (*parse)(const char *text, uint64_t *value);
        const char *text;
        int64_t value; /* -1 if it is refused */
    } cases[] = {
        { parse_tokens, "2M", 2000000 },
        { parse_tokens, "1.5 k", 1500 },
        { parse_tokens, "2_000_000", 2000000 },
        { parse_tokens, "1.5", -1 },
        { parse_tokens, "2,000", -1 },
        { parse_tokens, "_2", -1 },
        { parse_tokens, "2Mi", -1 },
        { parse_tokens, "", -1 },
        { parse_tokens, "99999999999999999M", -1 },
        { parse_dollars, "$5", 5000000 },
        { parse_dollars, "0.29", 290000 },
        { parse_dollars, "1e-06", 1 },
        { parse_dollars, "-1", -1 },
        { parse_dollars, ".", -1 },
        { parse_dollars, "1e10", -1 },
        { parse_dollars, "$", -1 },
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        uint64_t value;
        assert_int_equal(cases[i].parse(cases[i].text, &value) < 0 ? -1 : (int64_t)value,
                         cases[i].value);
    }
    assert_string_equal(format_dollars(0).text, "0.00");
    assert_string_equal(format_dollars(50100000).text, "50.10");
    assert_string_equal(format_dollars(12500).text, "0.0125");
}

static void filters_and_prices_survive_storage(void **state)
{
    AUTO_POLICY struct policy policy = { 0 }, copy = { 0 };
    merge(&policy, "models: {allow: ['a-*', b], prices: {a: {input: 1234.567891, output: 0}}}");
    merge(&policy, "limits: {cost: 0.000001}\nmodels: {allow: [a-1, c]}");
    merge(&policy, "models: {allow: [a-1, c]}");
    assert_int_equal(policy_copy(&policy, &copy, &err), 0);
    assert_int_equal(copy.models.allow.count, 2);
    const char *origin;
    assert_int_equal(name_filters_judge(&copy.models.allow, "a-1", &origin), ACTION_ALLOW);
    assert_int_equal(name_filters_judge(&copy.models.allow, "b", &origin), ACTION_DENY);
    assert_string_equal(origin, "p.yaml:2");
    assert_int_equal(name_filters_judge(&copy.models.allow, "c", &origin), ACTION_DENY);
    assert_string_equal(origin, "p.yaml:1");
    assert_int_equal((uint64_t)(policy_price(&copy, "a")->cache_write * MILLION + 0.1), 1234567891);
    assert_int_equal(copy.limits.cost, 1);
}

static void a_granted_tool_is_one_name(void **state)
{
    AUTO_POLICY struct policy policy = { 0 };
    merge(&policy,
          "mcp: {a: {url: 'https://a.test', tools: [{allow: x}, {ask: y}]}, b: {command: b}}");
    static const char *const refused[] = { "",      "fecth", "web_*", "a/*", "a/[z]",
                                           "a/\\z", "a/",    "/z",    "b/z", "c/z" };
    for (size_t i = 0; i < COUNT(refused); i++)
        assert_true(policy_allow_tool(&policy, refused[i], "grant 1", &err) < 0);
    const struct name_filters *tools = &policy.mcp_entries[0].tools;
    assert_int_equal(name_filters_judge(tools, "z", NULL), ACTION_DENY);
    assert_int_equal(policy_allow_tool(&policy, "a/z", "grant 1", &err), 0);
    assert_int_equal(name_filters_judge(tools, "z", NULL), ACTION_ALLOW);
    assert_int_equal(name_filters_judge(tools, "zz", NULL), ACTION_DENY);
    assert_int_equal(policy_allow_tool(&policy, "fetch", "grant 2", &err), 0);
    assert_string_equal(strmap_get(&policy.models.tools, "fetch"), "allow");
    assert_string_equal(policy_origin(&policy, "models.tools.fetch"), "grant 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_key_is_read_and_survives_storage),
        cmocka_unit_test(merging_twice_changes_nothing),
        cmocka_unit_test(hosts_have_one_spelling),
        cmocka_unit_test(ambiguous_targets_are_refused),
        cmocka_unit_test(patterns_match_by_segment),
        cmocka_unit_test(whatever_is_accepted_can_be_stored_and_read_back),
        cmocka_unit_test(deny_beats_ask_beats_allow_in_any_spelling),
        cmocka_unit_test(unread_bytes_need_a_tunnel),
        cmocka_unit_test(a_granted_rule_is_checked_like_any_other),
        cmocka_unit_test(tokens_and_dollars_are_read_as_people_write_them),
        cmocka_unit_test(filters_and_prices_survive_storage),
        cmocka_unit_test(a_granted_tool_is_one_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
