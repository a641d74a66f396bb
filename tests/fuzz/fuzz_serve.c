/* What a client or a box says to `cordon serve`, beyond what libmicrohttpd and Jansson read. */
#include "scratch.h"

#include "services/serve/encoding.h"
#include "services/serve/files.h"
#include "services/serve/narrow.h"

#define PIDS 100

/* The real one would read the user's own files. */
int serve_config_policy(const struct serve_config *config, const char *workspace,
                        struct policy *policy, struct error *err)
{
    const struct rule rule = { .host = "*.a.test", .port = HTTPS_PORT, .origin = "server" };
    TRY(policy_init(policy, err));
    policy->limits.pids = PIDS;
    return policy_add_rule(policy, &rule, err);
}

/* A client's restrictions can only take away. */
static int restrictions(const char *bytes, size_t len, struct buf *result)
{
    const struct serve_config config = { *scratch_state(), .empty_workspace = EMPTY_WORKSPACE };
    AUTO_JSON *given = json_loadb(bytes, len, JSON_REJECT_DUPLICATES, NULL);
    AUTO_JSON *file = NULL;
    AUTO_STRLIST struct strlist options = { 0 };
    struct error err = { 0 };
    TRY(json_is_object(given) ? 0 : -EINVAL);
    TRY(explained(narrow_policy(&config, NULL, given, &file, &options, &err), &err));
    AUTO(policy_free) struct policy added = { 0 };
    TRY(explained(policy_from_json(file, &added, &err), &err));
    for (size_t i = 0; i < added.network.rule_count; i++)
        REQUIRE(added.network.rules[i].action == ACTION_DENY);
    for (size_t i = 0; i < options.count; i++) {
        const char *pids = text_after(options.items[i], "--pids=");
        REQUIRE(!pids || strtoull(pids, NULL, 10) <= PIDS);
    }
    buf_put_strlist(result, &options);
    return json_append_to(result, file);
}

static const struct field every_kind[] = {
    { "text", FIELD_TEXT, true }, { "flag", FIELD_FLAG },
    { "count", FIELD_COUNT },     { "texts", FIELD_TEXTS },
    { "map", FIELD_TEXT_MAP },    { "env", FIELD_VARIABLES },
    { "object", FIELD_OBJECT },   { 0 },
};

/* What has passed is read with no further check. */
static int fields(const char *bytes, size_t len, struct buf *result)
{
    AUTO_JSON *given = json_loadb(bytes, len, JSON_REJECT_DUPLICATES, NULL);
    struct error err = { 0 };
    TRY(json_is_object(given) ? explained(fields_check(given, every_kind, &err), &err) : -EINVAL);
    REQUIRE(json_int_or(given, "count", 0) >= 0 && json_int_or(given, "count", 0) <= INT32_MAX);
    const char *name;
    const json_t *value;
    json_object_foreach(json_object_get(given, "env"), name, value)
        REQUIRE(name[0] && !strchr(name, '=') && json_is_string(value));
    REQUIRE(json_text_at(given, "text"));
    return explained(base64_decode(json_text_at(given, "text"), result, &err), &err);
}

/* The handlers read these fields with no further check. */
static int file_entries(const char *bytes, size_t len, struct buf *result)
{
    AUTO_JSON *entries = NULL;
    struct error err = { 0 };
    TRY(explained(files_parse(bytes, len, &entries, &err), &err));
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        REQUIRE(json_text_at(entry, "name") && json_text_at(entry, "path"));
        REQUIRE(json_text_at(entry, "type") && json_int_or(entry, "size", -1) >= 0);
    }
    return json_append_to(result, entries);
}

const struct fuzz_target fuzz_targets[] = {
    { "serve-restrictions",
      restrictions,
      { SEED("{\"network\":false,\"deny\":[\"b.test:80\",\"[::1]\"],\"limits\":{\"time\":\"30m\","
             "\"memory\":\"2G\",\"pids\":9}}") } },
    { "serve-files",
      file_entries,
      { SEED("\1\0\0\40\0\0\0\0"
             "\0\0\0\4/\377\n\0"
             "\0\0\0\2a\0"
             "\241\377\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\1") } },
    { "serve-fields",
      fields,
      { SEED("{\"text\":\"aGk=\",\"flag\":null,\"count\":1,\"texts\":[\"a\"],\"map\":{\"a\":\"b\"},"
             "\"env\":{\"A\":\"b\"},\"object\":{}}") } },
    { 0 },
};
