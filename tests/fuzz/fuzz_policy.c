#include "fuzz.h"

#include "lib/policy/address.h"
#include "lib/policy/decide.h"
#include "lib/policy/host.h"
#include "lib/policy/import_srt.h"
#include "lib/policy/learn.h"
#include "lib/policy/merge.h"
#include "lib/policy/name_filter.h"
#include "lib/policy/narrow.h"
#include "lib/policy/render.h"

#include <arpa/inet.h>

#define AUTO_POLICY AUTO(policy_free)

static int load(const struct node *document, struct policy *policy)
{
    static const struct source source = { MAY_CONFIGURE_HOST | MAY_DESCRIBE_AGENT, "/etc/x",
                                          "/home/u" };
    struct error err = { 0 };
    TRY(explained(policy_init(policy, &err), &err));
    TRY(explained(policy_merge(policy, document, &source, &err), &err));
    return explained(policy_check(policy, &err), &err);
}

/* The broker, and the box's next start, must get the very policy that was accepted. */
static int store(const struct policy *policy, struct buf *result)
{
    struct error err;
    AUTO_JSON *stored = policy_to_json(policy);
    EXPECT(stored && json_append_to(result, stored) == 0);
    AUTO_JSON *read = json_loadb(result->data, result->len, 0, NULL);
    AUTO_POLICY struct policy again = { 0 };
    EXPECT(read && policy_from_json(read, &again, &err) == 0);
    AUTO_JSON *stored_again = policy_to_json(&again);
    EXPECT(stored_again);
    REQUIRE(json_equal(stored, stored_again));

    const struct question question = { "api.test", HTTPS_PORT, "GET", "/r/%61//b?c" };
    bool was_short = memory_is_short();
    struct decision decision = policy_decide(policy, &question);
    REQUIRE(decision.action != ACTION_DENY || !decision.secret);
    REQUIRE(decision.action != ACTION_ALLOW || decision.rule);
    TRY(decision_explain(&decision, &question, result));
    if (!was_short && memory_is_short() && decision.action == ACTION_DENY)
        return -ENOMEM;
    struct authority proxy;
    REQUIRE(!policy->network.proxy || proxy_authority(policy->network.proxy, &proxy, &err) == 0);
    return policy_render(stored, result);
}

static int policy_file(const char *bytes, size_t len, struct buf *result)
{
    struct error err = { 0 };
    AUTO_NODE struct node document = { 0 };
    AUTO_POLICY struct policy policy = { 0 };
    TRY(explained(node_from_yaml(bytes, len, "p.yaml", &document, &err), &err));
    TRY(load(&document, &policy));
    return store(&policy, result);
}

static enum rule_action tool_action(const struct policy *policy, const char *type,
                                    const char *class)
{
    const struct strmap *tools = &policy->models.tools;
    const char *name = strmap_get(tools, type) ?: strmap_get(tools, class);
    return text_equal(name, "allow") ? ACTION_ALLOW
           : text_equal(name, "ask") ? ACTION_ASK
                                     : ACTION_DENY;
}

static int load_text(const char *text, struct policy *policy)
{
    struct error err = { 0 };
    AUTO_NODE struct node document = { 0 };
    TRY(explained(node_from_yaml(text, strlen(text), "p.yaml", &document, &err), &err));
    return load(&document, policy);
}

/* Whatever an untrusted file says, it allows nothing that was not allowed. */
static int untrusted_file(const char *bytes, size_t len, struct buf *result)
{
    static const char trusted[] = "network: {rules: [{host: api.test, protocol: anthropic}]}\n"
                                  "models: {allow: [a], tools: {code: ask, own: ask}}\n"
                                  "mcp: {a: {url: 'https://mcp.test/', tools: {allow: [a]}}}\n";
    struct error err = { 0 };
    AUTO_POLICY struct policy before = { 0 }, after = { 0 }, from = { 0 };
    AUTO_STRLIST struct strlist notes = { 0 };
    AUTO_FREE char *text = strndup(bytes, len);
    EXPECT(text && load_text(trusted, &before) == 0 && load_text(trusted, &after) == 0);
    TRY(load_text(text, &from));
    TRY(explained(policy_narrow_rules(&after, &from, &err), &err));
    TRY(explained(policy_narrow_values(&after, &from, &err), &err));
    TRY(explained(policy_settle_servers(&after, &notes, &err), &err));
    TRY(explained(policy_settle_protocols(&after, &notes, &err), &err));
    for (size_t i = 0; i < after.models.tools.keys.count; i++) {
        const char *type = after.models.tools.keys.items[i];
        for (const char *const *class = tool_class_names; *class; class ++)
            REQUIRE(tool_action(&after, type, *class) >= tool_action(&before, type, *class));
    }
    for (size_t i = 0; i < after.network.rule_count; i++) {
        const struct rule *rule = &after.network.rules[i];
        REQUIRE(rule->only_narrows == (i >= before.network.rule_count));
        REQUIRE(!rule->only_narrows || !rule->protocol || !host_matches(rule->host, "api.test"));
    }
    REQUIRE(after.mcp_entry_count == 1 && after.models.price_count == 0);
    REQUIRE(name_filters_judge(&after.models.allow, "b", NULL) == ACTION_DENY);
    REQUIRE(name_filters_judge(&after.mcp_entries[0].tools, "b", NULL) == ACTION_DENY);
    return store(&after, result);
}

/* cordon-yaml's output is merged by an unconfined process, so any bytes must be safe to read. */
static int serialised_tree(const char *bytes, size_t len, struct buf *result)
{
    AUTO_NODE struct node document = { 0 };
    AUTO_POLICY struct policy policy = { 0 };
    struct reader fields = reader_of(bytes, len);
    reader_node(&fields, "p.yaml", &document);
    TRY(reader_finish(&fields));
    TRY(load(&document, &policy));
    return store(&policy, result);
}

static int stored_policy(const char *bytes, size_t len, struct buf *result)
{
    struct error err = { 0 };
    AUTO_JSON *json = json_loadb(bytes, len, 0, NULL);
    AUTO_POLICY struct policy policy = { 0 };
    if (!json)
        return -EBADMSG;
    TRY(explained(policy_from_json(json, &policy, &err), &err));
    return store(&policy, result);
}

static int import(const char *bytes, size_t len, struct buf *result)
{
    struct error err = { 0 };
    AUTO_NODE struct node settings = { 0 };
    AUTO_JSON *document = NULL;
    AUTO_STRLIST struct strlist notes = { 0 };
    TRY(node_from_yaml(bytes, len, "s.json", &settings, &err));
    TRY(explained(import_srt(&settings, &document, &notes, &err), &err));
    TRY(policy_render(document, result));
    return buf_put_strlist(result, &notes);
}

/* The input is audit records, one a line. */
static int learn(const char *bytes, size_t len, struct buf *result)
{
    struct error err = { 0 };
    AUTO(learning_end) struct learning learning = { 0 };
    AUTO_FREE char *text = strndup(bytes, len);
    EXPECT(text && learning_begin(&learning, &err) == 0);
    for (char *rest = text; rest;) {
        const char *line = strsep(&rest, "\n");
        AUTO_JSON *record = json_loadb(line, strlen(line), 0, NULL);
        TRY(record ? learning_add_record(&learning, record, &err) : -EBADMSG);
    }
    AUTO_JSON *document = NULL;
    AUTO_STRLIST struct strlist notes = { 0 };
    TRY(explained(learning_to_policy(&learning, NULL, &document, &notes, &err), &err));
    /* If memory runs out while a request is checked, the request becomes a note and not a rule. */
    json_t *rules = json_object_get(json_object_get(document, "network"), "rules");
    if (memory_is_short() && json_array_size(rules) == 0)
        return -ENOMEM;
    TRY(policy_render(document, result));
    return buf_put_strlist(result, &notes);
}

static int host(const char *bytes, size_t len, struct buf *result)
{
    struct error err = { 0 };
    struct authority authority, again;
    struct address address;
    TRY(explained(authority_parse(bytes, len, &authority, &err), &err));
    REQUIRE(!authority.host[strspn(authority.host, "abcdefghijklmnopqrstuvwxyz0123456789-_.:")]);
    REQUIRE(authority.is_address == address_parse(authority.host, &address));
    /* No resolver may take for an address what the rules took for a name. */
    REQUIRE(authority.is_address || !inet_aton(authority.host, NULL));
    struct authority_text spelled = authority_format(authority.host, authority.port);
    REQUIRE(authority_parse(spelled.text, strlen(spelled.text), &again, &err) == 0);
    REQUIRE(text_equal(again.host, authority.host) && again.port == authority.port);
    return buf_printf(result, "%s %s", spelled.text,
                      authority.is_address ? address_kind_name(address_classify(&address)) : "");
}

/* The input is a request's target, and on a second line a pattern. */
static int target(const char *bytes, size_t len, struct buf *result)
{
    struct error err = { 0 };
    AUTO_FREE char *path = strndup(bytes, len);
    EXPECT(path);
    char *pattern = path;
    strsep(&pattern, "\n");
    TRY(explained(target_check(path, &err), &err));
    path[strcspn(path, "?")] = '\0';
    bool matches = pattern && strlen(pattern) <= PATTERN_MAX && path_matches(pattern, path);
    path_decode(path);
    REQUIRE(!strstr(path, "/../") && !text_ends_with(path, "/..") && !strstr(path, "/./"));
    return buf_printf(result, "%s %d", path, matches);
}

#define RECORD "{\"event\":\"request\",\"host\":\"api.test\",\"port\":443,"

const struct fuzz_target fuzz_targets[] = {
    { "policy",
      policy_file,
      {
          SEED("version: 1\ntier: process\ncommand: [make, '']\n"
               "files: {read: [~/.nvm, ./a], hide: ['s/**'], show: .env.test}\n"
               "env: {set: {CI: true}, pass: [LANG]}\nsecrets: {key: {env: KEY, header: X-Key}}\n"
               "system: {containers: true, image: a/b, setup: {run: [a b, a b], files: [./c],\n"
               "  extends: [npm], network: {rules: [{host: m.test, port: 80}]}}}\n"
               "limits: {time: 2h, memory: 1.5G, pids: 9, disk: 20G, requests: 0, upload: 100M}\n"
               "approvals: {timeout: 3s, notify: [/bin/true]}\nengines: {runsc: /bin/runsc}\n"),
          SEED("network:\n  unlisted: ask\n  rules:\n"
               "    - &r {host: API.test., methods: [get], paths: ['/r/**'], secret: key, role: "
               "action}\n"
               "    - {host: '*.test', paths: ['/r/a/*'], action: deny}\n    - *r\n"
               "    - {host: '[2001:db8::1]', port: 22, tunnel: yes, private: true}\n"
               "  hosts: {api.test: '127.0.0.1:8443'}\n  ca: [ca.pem]\n"
               "  proxy: http://me:pw@proxy.test:3128\n  services: {5432: '127.0.0.1:5433'}\n"),
          SEED("network: {rules: [{host: api.test, protocol: openai}]}\n"
               "models: {allow: [['a-*'], [a-1]], tools: {fetch: ask, web_search: deny},\n"
               "  prices: {a-1: {input: 0.3, output: 15, cache_read: 1e-6}}}\n"
               "limits: {tokens: 2M, cost: $0.25}\n"),
          SEED("secrets: {key: }\nmcp:\n  docs: {command: [npx, docs]}\n"
               "  a: {url: 'https://api.test:8443/r?q', secret: key, tools: {allow: a, ask: b}}\n"),
          SEED("extends: [npm]\nagent:\n  programs: {tool: get it}\n  home:\n"
               "    - {path: .a, copy: true}\n    - {path: .b, keep: [c], text: '{}'}\n"),
      } },
    { "policy-untrusted",
      untrusted_file,
      {
          SEED("network: {rules: [{host: api.test, protocol: mcp}, {host: b, protocol: gemini}]}\n"
               "models: {allow: [b], tools: {fetch: ask, code: deny, new: ask}}\n"
               "mcp: {b: {url: 'https://mcp.test', tools: {ask: [b]}}}\n"),
      } },
    { "stored-policy",
      stored_policy,
      {
          SEED("{\"tier\":\"process\",\"command\":[{\"$bytes\":[255]}],\"origins\":{\"tier\":\"f:"
               "1\"},"
               "\"network\":{\"rules\":[{\"host\":\"api.test\",\"origin\":\"f:2\"}]}}"),
      } },
    { "policy-import",
      import,
      {
          SEED("{\"network\":{\"allowedDomains\":[\"*.a.test\",\"?\"],\"deniedDomains\":[\"b.a."
               "test\"],"
               "\"httpProxyPort\":80},\"filesystem\":{\"denyRead\":[\"./s\",\"~/.ssh\"],"
               "\"allowRead\":[\"/opt\"],\"allowWrite\":[\".\"]},\"credentials\":1}"),
          SEED("{}"),
      } },
    { "policy-tree",
      serialised_tree,
      { SEED("\3\0\0\0\1\0\0\0\2"
             "\0\0\0\5tier\0\1\0\0\0\1\0\0\0\3vm\0"
             "\0\0\0\6files\0\3\0\0\0\2\0\0\0\1"
             "\0\0\0\5hide\0\2\0\0\0\2\0\0\0\1\1\0\0\0\2\0\0\0\4./s\0") } },
    { "policy-learn",
      learn,
      {
          SEED("{\"event\":\"policy\",\"policy\":{\"network\":{\"rules\":[{\"host\":\"api.test\"},"
               "{\"host\":\"api.test\",\"paths\":[\"/no\"],\"action\":\"deny\"}],"
               "\"services\":{\"5432\":\"127.0.0.1:5432\"}}}}\n" RECORD
               "\"action\":\"allowed\",\"method\":\"GET\",\"path\":\"/a/"
               "b\",\"secret\":\"k\"}\n" RECORD
               "\"action\":\"refused\"}\n{\"event\":\"service\",\"box_port\":5432}"),
      } },
    { "host",
      host,
      {
          SEED("API.test.:443"),
          SEED("[::ffff:10.0.0.1]:1"),
          SEED("0x7f.1"),
      } },
    { "target", target, { SEED("/a/%62//c.d;e?f\n/a/**/*.d*"), SEED("/%2e%2E/..%2f%252e\\") } },
    { 0 },
};
