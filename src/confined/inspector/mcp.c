#include "confined/inspector/mcp.h"

#include "confined/inspector/base64.h"
#include "confined/inspector/mcp_preview.h"
#include "confined/inspector/member.h"
#include "lib/base/text.h"

#include <ctype.h>

#define CALL_METHOD "tools/call"

/* The parameter that the Mcp-Name header repeats. */
static const struct {
    const char *method, *parameter;
} named_methods[] = {
    { CALL_METHOD, "name" },   { "prompts/get", "name" },    { "resources/read", "uri" },
    { "tasks/get", "taskId" }, { "tasks/update", "taskId" }, { "tasks/cancel", "taskId" },
};

/* KNOWN are the keys that the verdict rests on. The list ends with NULL. */
static int check_keys(json_t *object, const char *const *known, struct error *err)
{
    for (json_t *value; *known; known++)
        TRY(member_find(object, *known, &value, err));
    AUTO_JSON *seen = json_object();
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        struct folded_key key;
        key_fold(json_object_iter_key(at), &key);
        json_object_set_nocheck(seen, key.text, json_null());
    }
    if (json_object_size(seen) < json_object_size(object))
        return fail(err, -EBADMSG, "it has a key repeated in another spelling");
    return 0;
}

static int check_method(const char *method, struct error *err)
{
    if (!method)
        return fail(err, -EBADMSG, "a method must be a string without NUL");
    bool is_for_tools = strncasecmp(method, "tools/", strlen("tools/")) == 0;
    for (const char *at = method; *at; at++)
        if (!isgraph((uint8_t)*at) || (is_for_tools && isupper((uint8_t)*at)))
            return fail(err, -EBADMSG,
                        "a method must be spelled as MCP spells it: in ASCII, without blanks, and "
                        "in the same letter case");
    return 0;
}

/* A name that does not fit in a header is sent as "=?base64?...?=". */
static int check_name_header(const char *header, const char *name, struct error *err)
{
    static const char before[] = "=?base64?", after[] = "?=";
    AUTO_BUF struct buf decoded = { 0 };
    size_t len = strlen(header), wrapping = strlen(before) + strlen(after);
    bool is_encoded = len >= wrapping && strncasecmp(header, before, strlen(before)) == 0 &&
                      text_ends_with(header, after);
    int result = is_encoded ? base64_decode(&(struct base64){ 0 }, header + strlen(before),
                                            len - wrapping, &decoded)
                            : buf_add_text(&decoded, header);
    if (result == -ENOMEM)
        return fail_memory(err);
    if (result < 0 || !name || decoded.len != strlen(name) || !text_equal(decoded.data, name))
        return fail(err, -EBADMSG, "its Mcp-Name header disagrees with its body");
    return 0;
}

/* A gateway may route by these headers, and never read the body. */
static int check_headers(const struct http_head *head, const char *method, const json_t *params,
                         struct error *err)
{
    const char *parameter = NULL;
    for (size_t i = 0; i < COUNT(named_methods); i++)
        if (text_equal(method, named_methods[i].method))
            parameter = named_methods[i].parameter;
    for (size_t i = 0; i < head->field_count; i++) {
        const struct http_field *field = &head->fields[i];
        if (http_same_name(field->name, "mcp-method") && !text_equal(field->value, method))
            return fail(err, -EBADMSG, "its Mcp-Method header disagrees with its body");
        if (http_same_name(field->name, "mcp-name") && parameter)
            TRY(check_name_header(field->value, member_text(json_object_get(params, parameter)),
                                  err));
    }
    return 0;
}

static int read_call(json_t *params, struct facts *facts, struct error *err)
{
    TRY(check_keys(params, (const char *const[]){ "name", "arguments", NULL }, err));
    const char *name = member_text(json_object_get(params, "name"));
    if (!name || name[0] == ' ' || text_ends_with(name, " "))
        return fail(err, -EBADMSG,
                    "a call's params.name must be a string, with no NUL and no blank at its ends");
    const struct tool_use use = { .class = TOOL_CALL, .name = (char *)name };
    return facts_add_tool(facts, &use, err);
}

/* Appends the parameters of a call to CALLS. A message with no method answers the server. */
static int read_message(const struct http_head *head, json_t *message, json_t *calls,
                        struct facts *facts, struct error *err)
{
    if (!json_is_object(message))
        return fail(err, -EBADMSG, "a JSON-RPC message must be an object");
    TRY(check_keys(message, (const char *const[]){ "id", "method", "params", NULL }, err));
    const json_t *value = json_object_get(message, "method");
    const char *method = value ? member_text(value) : "";
    json_t *params = json_object_get(message, "params");
    TRY(check_method(method, err));
    if (text_equal(method, CALL_METHOD)) {
        TRY(read_call(params, facts, err));
        json_array_append(calls, params);
    }
    return check_headers(head, method, params, err);
}

static int read_id(const json_t *message, struct facts *facts, struct error *err)
{
    const json_t *id = json_object_get(message, "id");
    if (!id || !json_object_get(message, "method"))
        return 0;
    AUTO_BUF struct buf text = { .limit = FACT_NAME_MAX };
    int result = json_append_to(&text, id);
    if (result == -ENOMEM)
        return fail_memory(err);
    if (result < 0 || json_is_object(id) || json_is_array(id) || !fact_name_is_valid(text.data))
        return fail(err, -EBADMSG, "an id must be a number or a string, of at most %d characters",
                    FACT_NAME_MAX);
    return strlist_add(&facts->ids, text.data) < 0 ? fail_memory(err) : 0;
}

/* Goes on after a fault, so that the other requests can be answered. */
static int read_ids(const json_t *messages, struct facts *facts, struct error *err)
{
    int result = 0;
    for (size_t i = 0; i < json_array_size(messages) && i < FACT_TOOLS_MAX; i++)
        if (read_id(json_array_get(messages, i), facts, err) < 0)
            result = error_code(err->code);
    return result;
}

int mcp_read_request(const struct http_head *head, json_t *body, struct facts *facts,
                     struct error *err)
{
    facts->is_batch = json_is_array(body);
    AUTO_JSON *messages = facts->is_batch ? json_incref(body) : json_pack("[O]", body);
    AUTO_JSON *calls = json_array();
    size_t count = json_array_size(messages);
    TRY(read_ids(messages, facts, err));
    if (count == 0 || count > FACT_TOOLS_MAX)
        return fail(err, -EBADMSG, "a batch must have 1 to %d messages", FACT_TOOLS_MAX);
    for (size_t i = 0; i < count; i++)
        TRY(read_message(head, json_array_get(messages, i), calls, facts, err));
    if (json_array_size(calls) > 0 && !(facts->preview = mcp_preview(calls)))
        return fail_memory(err);
    return 0;
}
