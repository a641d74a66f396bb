/* What a client of `cordon serve` says, beyond what libmicrohttpd and Jansson read for us. */
#include "scratch.h"

#include "services/serve/encoding.h"
#include "services/serve/narrow.h"

#define PIDS 100

/* The real one would read the user's own files. */
int offer_policy(const struct offer *offer, const char *workspace, struct policy *policy,
                 struct error *err)
{
    const struct rule rule = { .host = "*.a.test", .port = HTTPS_PORT, .origin = "server" };
    TRY(policy_init(policy, err));
    policy->limits.pids = PIDS;
    return policy_add_rule(policy, &rule, err);
}

/* A client's wishes can only take away. */
static int wishes(const char *bytes, size_t len, struct buf *result)
{
    const struct offer offer = { *scratch_state(), .blank = BLANK_WORKSPACE };
    AUTO_JSON *given = json_loadb(bytes, len, JSON_REJECT_DUPLICATES, NULL);
    AUTO_JSON *file = NULL;
    AUTO_STRLIST struct strlist options = { 0 };
    struct error err = { 0 };
    TRY(json_is_object(given) ? 0 : -EINVAL);
    TRY(explained(narrow_policy(&offer, NULL, given, &file, &options, &err), &err));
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

const struct fuzz_target fuzz_targets[] = {
    { "serve-wishes",
      wishes,
      { SEED("{\"network\":false,\"deny\":[\"b.test:80\",\"[::1]\"],\"limits\":{\"time\":\"30m\","
             "\"memory\":\"2G\",\"pids\":9}}") } },
    { "serve-fields",
      fields,
      { SEED("{\"text\":\"aGk=\",\"flag\":null,\"count\":1,\"texts\":[\"a\"],\"map\":{\"a\":\"b\"},"
             "\"env\":{\"A\":\"b\"},\"object\":{}}") } },
    { 0 },
};
