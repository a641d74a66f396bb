#include "confined/inspector/request.h"

#include "confined/inspector/mcp.h"
#include "confined/inspector/request_body.h"
#include "confined/inspector/request_protocols.h"
#include "confined/inspector/strict_json.h"
#include "lib/base/text.h"
#include "lib/link/inspector.h"
#include "lib/policy/target.h"
#include "lib/policy/token_count.h"

#include <sys/param.h>

static request_reader *const readers[PROTOCOLS] = {
    [PROTOCOL_ANTHROPIC] = anthropic_read_request,
    [PROTOCOL_OPENAI] = openai_read_request,
    [PROTOCOL_GEMINI] = gemini_read_request,
    [PROTOCOL_BEDROCK] = bedrock_read_request,
};

static uint64_t output_most(const struct walk *walk, const struct operation *operation)
{
    /* An embedding has no output tokens, but 0 would mean that there is no cap. */
    if (strcasestr(operation->suffix, "embed"))
        return 1;
    uint64_t answers = walk->choices * walk->prompts * walk->facts->models.count;
    uint64_t cap = walk->cap, most;
    /* A cap that a server may ignore can only raise what is assumed without one. */
    if (walk->is_cap_unsure || cap == 0) {
        if (answers == 1 && cap <= ANSWER_TOKENS_MOST)
            return 0;
        cap = MAX(cap, ANSWER_TOKENS_MOST);
    }
    return __builtin_mul_overflow(cap, answers, &most) ? TOKENS_MAX : MIN(most, TOKENS_MAX);
}

/* Some gateways let the query choose the model. Gemini has a stricter check of its own. */
static int check_query(const char *target, struct error *err)
{
    for (const char *at = strchr(target, '?'); at; at = strpbrk(at, "&;"))
        if (strncasecmp(++at, "model=", strlen("model=")) == 0 || at[strcspn(at, "%=&")] == '%')
            return fail(err, -EBADMSG,
                        "its query may not name a model, or have an escape in a name");
    return 0;
}

static int read_model_request(enum protocol protocol, const struct http_head *head, size_t len,
                              struct walk *walk)
{
    AUTO_FREE char *path = strndup(head->target, strcspn(head->target, "?"));
    if (!path)
        return fail_memory(walk->err);
    const struct operation *operation = operation_find(protocol, path);
    if (!operation || operation->kind == OPERATION_LISTS ||
        (http_is_websocket(head) && operation->kind != OPERATION_CONVERSES))
        return fail(walk->err, -EBADMSG, "its path is not one that takes such a request");
    if (!json_is_object(walk->body))
        return fail(walk->err, -EBADMSG, "its JSON must be an object");
    if (protocol != PROTOCOL_GEMINI)
        TRY(check_query(head->target, walk->err));
    size_t name_len = 0;
    const char *name = operation_model(operation, path, &name_len);
    AUTO_FREE char *model = strndup(name ?: "", name_len);
    if (!model)
        return fail_memory(walk->err);
    path_decode(model);
    walk->facts->is_billed = !operation->only_counts;
    TRY(readers[protocol](walk,
                          &(struct model_request){ head, path, operation, name ? model : NULL }));
    walk->facts->input_bytes = len - MIN(walk->binary_bytes, len);
    walk->facts->output_most = walk->facts->is_billed ? output_most(walk, operation) : 0;
    return 0;
}

static int inspect(enum protocol protocol, const char *host, const struct http_head *head,
                   const char *body, size_t len, struct facts *facts, struct error *err)
{
    /* An MCP client opens its event stream with a GET, and ends its session with a DELETE. */
    if (protocol == PROTOCOL_MCP && len == 0 && !text_equal(head->method, "POST"))
        return 0;
    if (len > INSPECTED_BODY_MAX)
        return fail(err, -EMSGSIZE, "it is too large: more than %zu MiB", INSPECTED_BODY_MAX / MIB);
    AUTO_BUF struct buf decoded = { .limit = INSPECTED_BODY_MAX };
    if (!http_is_websocket(head))
        TRY(request_body_decode(head, &body, &len, &decoded, err));
    AUTO_JSON *value = NULL;
    TRY(strict_json_parse(body, len, &value, err));
    buf_free(&decoded);
    if (protocol == PROTOCOL_MCP)
        return mcp_read_request(head, value, facts, err);
    struct walk walk = { host,         value,       facts, err, .use_class = TOOL_FETCH,
                         .choices = 1, .prompts = 1 };
    return read_model_request(protocol, head, len, &walk);
}

int request_inspect(enum protocol protocol, const char *host, const struct http_head *head,
                    const char *body, size_t len, struct facts *facts)
{
    struct error err;
    if (inspect(protocol, host, head, body, len, facts, &err) >= 0)
        return 0;
    facts->fault = strdup(err.text);
    return facts->fault ? 0 : -ENOMEM;
}
