/* Amazon Bedrock's Converse, InvokeModel and CountTokens. InvokeModel carries a body in the model's
 * own format. The path does not always say which that is, so one table reads them all. */
#include "confined/inspector/base64.h"
#include "confined/inspector/request_protocols.h"
#include "confined/inspector/strict_json.h"
#include "lib/base/text.h"
#include "lib/link/inspector.h"

static const struct row tool_use[] = { { "input", OPAQUE }, { 0 } };
static const struct row search_result[] = { { "source", OPAQUE }, { 0 } };
static const struct row cited[] = { { "citations", OPAQUE }, { 0 } };

static const struct row result_block[] = {
    { "json", OPAQUE },
    { "searchResult", read_inner, search_result },
    { 0 },
};

static const struct row tool_result[] = { { "content", read_inner, result_block }, { 0 } };

/* A message, or a block of its content. */
static const struct row block[] = {
    { "content", read_inner, block },          { "toolUse", read_inner, tool_use },
    { "toolResult", read_inner, tool_result }, { "searchResult", read_inner, search_result },
    { "citationsContent", read_inner, cited }, { .inner = anthropic_block },
};

static const struct row system_tools[] = {
    { "nova_grounding", read_use, .class = TOOL_SEARCH },
    { "nova_code_interpreter", read_use, .class = TOOL_CODE },
    { 0 },
};

static int read_system_tool(struct walk *walk, const struct visit *visit)
{
    return use_tool(walk, visit, "name", system_tools);
}

static const struct row tool_spec[] = { { "inputSchema", OPAQUE }, { 0 } };

static const struct row tool[] = {
    { "toolSpec", read_inner, tool_spec },
    { "cachePoint", read_inner },
    { "systemTool", read_system_tool },
    { "*", read_use, .class = TOOL_FETCH },
    { 0 },
};

static const struct row tool_config[] = {
    { "tools", read_inner, tool },
    { "toolChoice", OPAQUE },
    { 0 },
};

static const struct row native_tools[] = {
    { "function", read_inner, openai_function },
    { .inner = anthropic_tools },
};

static const struct row anywhere[] = {
    { "toolConfig", read_inner, tool_config },
    { "tools", read_tools, native_tools },
    { "bytes", read_binary },
    { "web_search_options", read_use, .class = TOOL_FETCH },
    { .inner = anthropic_anywhere },
};

static const struct row inference_config[] = { { "maxTokens", read_cap }, { 0 } };

/* The caps that only Nova, Titan or Llama take are not listed: another model may ignore them. */
static const struct row native_request[] = {
    { "messages", read_inner, block },
    { "system", read_inner, block },
    { "max_completion_tokens", read_cap },
    { "n", read_choices },
    { "num_generations", read_choices },
    { "inputImage", read_binary },
    { "images", read_binary },
    { "functions", read_inner, openai_function },
    { "response_format", OPAQUE },
    { .inner = anthropic_request },
};

static const struct row output_config[] = { { "textFormat", OPAQUE }, { 0 } };

static const struct row converse_request[] = {
    { "messages", read_inner, block },
    { "system", read_inner, block },
    { "inferenceConfig", read_inner, inference_config },
    { "additionalModelRequestFields", read_uncapped, native_request },
    { "outputConfig", read_inner, output_config },
    { "promptVariables", OPAQUE },
    { "requestMetadata", OPAQUE },
    { 0 },
};

static int read_encoded_body(struct walk *walk, const struct visit *visit)
{
    AUTO_BUF struct buf text = { .limit = INSPECTED_BODY_MAX };
    const char *encoded = member_text(visit->value) ?: "";
    int result = base64_decode(&(struct base64){ 0 }, encoded, strlen(encoded), &text);
    if (result == -ENOMEM)
        return fail_memory(walk->err);
    if (result < 0)
        return fail(walk->err, result, "its invokeModel.body is not Base64");
    AUTO_JSON *body = NULL;
    if (strict_json_parse(text.data, text.len, &body, walk->err) < 0)
        return fail_within(walk->err, "in invokeModel.body");
    if (!json_is_object(body))
        return fail(walk->err, -EBADMSG, "its invokeModel.body must be a JSON object");
    return walk_object(walk, body, native_request);
}

static const struct row invoke_input[] = { { "body", read_encoded_body }, { 0 } };

/* Only one, so that the bounds on JSON hold for the whole request. */
static int read_single(struct walk *walk, const struct visit *visit)
{
    if (!json_is_object(visit->value))
        return fail(walk->err, -EBADMSG, "its '%s' must be an object", visit->row->key);
    return read_inner(walk, visit);
}

static const struct row count_input[] = {
    { "invokeModel", read_single, invoke_input },
    { "converse", read_inner, converse_request },
    { 0 },
};

static const struct row count_request[] = { { "input", read_single, count_input }, { 0 } };

int bedrock_read_request(struct walk *walk, const struct model_request *request)
{
    walk->anywhere = anywhere;
    TRY(walk_add_model(walk, request->model));
    /* A stored prompt has tools of its own. */
    if (strcasestr(request->model, ":prompt/"))
        TRY(use_add(walk, "prompt", TOOL_FETCH));
    if (request->operation->only_counts)
        return walk_object(walk, walk->body, count_request);
    bool is_native = text_after(request->operation->suffix, "/invoke");
    return walk_object(walk, walk->body, is_native ? native_request : converse_request);
}
