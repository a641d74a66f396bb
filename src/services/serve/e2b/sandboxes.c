/* E2B's API for sandboxes. A sandbox is a served box with an empty workspace and a "template". */
#include "lib/base/text.h"
#include "services/serve/encoding.h"
#include "services/serve/pool.h"
#include "services/serve/routes.h"

/* The SDK checks this version, and itself refuses later features, such as metadata on files. */
#define ENVD_VERSION "0.5.7"
#define DEFAULT_SECONDS 300
#define PAGE_SANDBOXES 100
/* "user:" in base64. */
#define USER_AUTHORIZATION "Basic dXNlcjo="

int e2b_check_user(struct exchange *exchange, struct error *err)
{
    const char *name = exchange_query(exchange, "username");
    const char *header = exchange_header(exchange, "Authorization");
    if ((name && name[0] && !text_equal(name, "user")) ||
        (header && text_after(header, "Basic ") && !text_equal(header, USER_AUTHORIZATION)))
        return fail(err, -EINVAL, "Cordon does not support other users than 'user', nor root");
    return 0;
}

static json_t *sandbox_of(const struct served *served)
{
    const json_t *record = served->record;
    json_t *metadata = json_object_get(record, "metadata");
    return json_pack("{s:s, s:s, s:s, s:s, s:s, s:o, s:o, s:o, s:i, s:I, s:i}", "sandboxID",
                     served->box.id, "templateID", json_text_at(record, "template"), "clientID",
                     "cordon", "envdVersion", ENVD_VERSION, "state", "running", "metadata",
                     metadata ? json_incref(metadata) : json_object(), "startedAt",
                     json_timestamp(json_int_at(record, "started")), "endAt",
                     json_timestamp(json_int_at(record, "deadline")), "cpuCount",
                     (int)sysconf(_SC_NPROCESSORS_ONLN), "memoryMB",
                     (json_int_t)(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / (long)MIB),
                     "diskSizeMB", 0);
}

static int reply_sandbox(struct exchange *exchange, unsigned status, struct error *err)
{
    AUTO_JSON *sandbox = sandbox_of(&exchange->served);
    const struct token token = token_for_box(&exchange->tokens, exchange->served.box.id);
    if (json_object_set_new(sandbox, "envdAccessToken", json_string(token.text)) < 0)
        return fail_memory(err);
    return reply_json(exchange, status, take_ptr(&sandbox), err);
}

/* The SDKs send some unsupported options as false or empty, which asks for nothing. */
static bool asks_for_something(json_t *value)
{
    const char *key;
    json_t *item;
    json_object_foreach(value, key, item) {
        if (asks_for_something(item))
            return true;
    }
    return json_is_true(value) || json_array_size(value) > 0 || json_string_length(value) > 0;
}

/* Silently ignoring one of these options could give a box more access than its client believes. */
static int refuse_unsupported(const json_t *body, struct error *err)
{
    static const char *const names[] = { "autoPause", "autoResume", "iam", "network",
                                         "volumeMounts" };
    for (size_t i = 0; i < COUNT(names); i++)
        if (asks_for_something(json_object_get(body, names[i])))
            return fail(err, -ENOTSUP, "Cordon does not support '%s' for a sandbox", names[i]);
    const char *template = json_text_at(body, "templateID");
    if (json_is_object(json_object_get(body, "mcp")))
        return fail(err, -ENOTSUP, "Cordon does not support 'mcp' for a sandbox");
    if (template && !text_equal(template, "base"))
        return fail(err, -ENOTSUP,
                    "Cordon does not support the template '%.100s'; it has only 'base', which is "
                    "this machine's /usr",
                    template);
    return 0;
}

int e2b_create(struct exchange *exchange, struct error *err)
{
    static const struct field fields[] = {
        { "templateID", FIELD_TEXT },   { "timeout", FIELD_COUNT },
        { "metadata", FIELD_TEXT_MAP }, { "allow_internet_access", FIELD_FLAG },
        { "envVars", FIELD_VARIABLES }, { 0 },
    };
    json_t *body = exchange->json;
    TRY(fields_check_known(body, fields, err));
    TRY(refuse_unsupported(body, err));
    /* On E2B, the home folder is where commands start. */
    AUTO_JSON *env = json_pack("{s:s}", "HOME", exchange->config->empty_workspace);
    json_object_update(env, json_object_get(body, "envVars"));
    AUTO_JSON *record = json_pack("{s:s, s:O, s:O*, s:I}", "template", "base", "env", env,
                                  "metadata", json_object_get(body, "metadata"), "deadline",
                                  deadline_in(json_int_or(body, "timeout", DEFAULT_SECONDS)));
    AUTO_JSON *restrictions = json_is_false(json_object_get(body, "allow_internet_access"))
                                  ? json_pack("{s:b}", "network", false)
                                  : json_object();
    if (!record)
        return fail_memory(err);
    TRY(pool_get_box(exchange->config, &(struct box_spec){ NULL, restrictions, record },
                     &exchange->served, err));
    return reply_sandbox(exchange, MHD_HTTP_CREATED, err);
}

struct search {
    const struct exchange *exchange;
    uint64_t skip;
    uint64_t limit;
    bool has_more;
    json_t *found;
};

/* The SDK escapes each key and value, and then the list of them as a form. */
static const char *unescape_twice(char *text)
{
    for (char *plus = text; (plus = strchr(plus, '+'));)
        *plus = ' ';
    MHD_http_unescape(text);
    MHD_http_unescape(text);
    return text;
}

static bool has_metadata(const json_t *metadata, const char *query)
{
    AUTO_FREE char *pairs = strdup(query ? query : "");
    for (char *rest = pairs, *value; (value = strsep(&rest, "&"));) {
        char *key = strsep(&value, "=");
        const char *own = json_text_at(metadata, unescape_twice(key));
        if (value && !(own && text_equal(own, unescape_twice(value))))
            return false;
    }
    return pairs;
}

static int add_if_wanted(void *context, struct served *served, struct error *err)
{
    struct search *search = context;
    const char *state = exchange_query(search->exchange, "state");
    const char *template = exchange_query(search->exchange, "template");
    if (!json_object_get(served->record, "template") || !box_is_running(&served->box) ||
        (state && !strstr(state, "running")) || (template && !text_equal(template, "base")) ||
        !has_metadata(json_object_get(served->record, "metadata"),
                      exchange_query(search->exchange, "metadata")))
        return 0;
    if (search->skip > 0)
        search->skip--;
    else if (json_array_size(search->found) == search->limit)
        search->has_more = true;
    else if (json_array_append_new(search->found, sandbox_of(served)) < 0)
        return fail_memory(err);
    return 0;
}

int e2b_list(struct exchange *exchange, struct error *err)
{
    AUTO_JSON *found = json_array();
    struct search search = { exchange, .limit = PAGE_SANDBOXES, .found = found };
    const char *order = exchange_query(exchange, "order");
    if (exchange_query(exchange, "startedAfter") || (order && !text_equal(order, "desc")))
        return fail(err, -ENOTSUP, "Cordon does not support 'startedAfter' or 'order' in a list");
    TRY(exchange_number(exchange, "nextToken", INT32_MAX, &search.skip, err));
    TRY(exchange_number(exchange, "limit", INT32_MAX, &search.limit, err));
    char next[24];
    snprintf(next, sizeof next, "%llu", (unsigned long long)search.skip + search.limit);
    TRY(served_each(exchange->config, add_if_wanted, &search, err));
    TRY(reply_json(exchange, MHD_HTTP_OK, take_ptr(&found), err));
    if (search.has_more && !MHD_add_response_header(exchange->response, "X-Next-Token", next))
        return fail_memory(err);
    return 0;
}

int e2b_info(struct exchange *exchange, struct error *err)
{
    return reply_sandbox(exchange, MHD_HTTP_OK, err);
}

/* Connecting can extend the deadline, but never shortens it. */
int e2b_connect(struct exchange *exchange, struct error *err)
{
    static const struct field fields[] = { { "timeout", FIELD_COUNT }, { 0 } };
    TRY(fields_check_known(exchange->json, fields, err));
    json_int_t deadline = deadline_in(json_int_or(exchange->json, "timeout", DEFAULT_SECONDS));
    if (deadline > json_int_at(exchange->served.record, "deadline"))
        TRY(served_set_deadline(&exchange->served, deadline, err));
    return reply_sandbox(exchange, MHD_HTTP_OK, err);
}

int e2b_set_timeout(struct exchange *exchange, struct error *err)
{
    static const struct field fields[] = { { "timeout", FIELD_COUNT, true }, { 0 } };
    TRY(fields_check_known(exchange->json, fields, err));
    TRY(served_set_deadline(&exchange->served, deadline_in(json_int_at(exchange->json, "timeout")),
                            err));
    return reply_nothing(exchange, err);
}

int e2b_kill(struct exchange *exchange, struct error *err)
{
    TRY(served_remove(&exchange->served, true, err));
    return reply_nothing(exchange, err);
}
