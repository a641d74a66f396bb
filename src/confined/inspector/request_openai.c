/* OpenAI's Responses, over HTTP or a WebSocket, and its Chat Completions, legacy completions and
 * embeddings. */
#include "confined/inspector/request_protocols.h"
#include "lib/base/text.h"

#include <sys/param.h>

/* Chat Completions has the definition one level further in. */
const struct row openai_function[] = {
    { "parameters", OPAQUE },
    { "output_schema", OPAQUE },
    { "format", OPAQUE },
    { "function", read_inner, openai_function },
    { "custom", read_inner, openai_function },
    { 0 },
};

static const struct row search[] = { { "filters", OPAQUE }, { 0 } };

static const struct row mcp[] = {
    { "server_url", read_address },
    { "connector_id", read_other_address },
    { "tunnel_id", read_other_address },
    { "headers", read_headers },
    { 0 },
};

static int find_text(struct walk *walk, json_t *object, const char *key, const char **text)
{
    json_t *value;
    TRY(member_find(object, key, &value, walk->err));
    *text = member_text(value) ?: "";
    return 0;
}

/* The model can open any page, unless the tool keeps to OpenAI's cache. */
static int read_web_search(struct walk *walk, const struct visit *visit)
{
    json_t *external, *indexed, *filters, *domains;
    TRY(member_find(visit->value, "external_web_access", &external, walk->err));
    TRY(member_find(visit->value, "indexed_web_access", &indexed, walk->err));
    if (json_is_false(external) && (!indexed || json_is_false(indexed)))
        return read_use(walk, visit);
    TRY(member_find(visit->value, "filters", &filters, walk->err));
    TRY(member_find(filters, "allowed_domains", &domains, walk->err));
    TRY(use_domains(walk, visit->name, domains));
    return read_inner(walk, visit);
}

/* The client or the provider runs such a tool, as its "execution" says. */
static int read_hosted_or_client(struct walk *walk, const struct visit *visit)
{
    const char *execution;
    TRY(find_text(walk, visit->value, "execution", &execution));
    return text_equal(execution, "client") ? read_inner(walk, visit) : read_use(walk, visit);
}

static int read_network_policy(struct walk *walk, const struct visit *visit)
{
    const char *type;
    json_t *domains;
    TRY(find_text(walk, visit->value, "type", &type));
    TRY(member_find(visit->value, "allowed_domains", &domains, walk->err));
    if (text_equal(type, "disabled"))
        return 0;
    return use_domains(walk, visit->name, text_equal(type, "allowlist") ? domains : NULL);
}

/* A container that was made earlier has a network policy that this request does not show. */
static int use_container(struct walk *walk, const struct visit *visit, bool is_new)
{
    TRY(read_use(walk, visit));
    return is_new ? 0 : use_add(walk, "container_reference", TOOL_FETCH);
}

static int read_code_interpreter(struct walk *walk, const struct visit *visit)
{
    json_t *container;
    const char *type;
    TRY(member_find(visit->value, "container", &container, walk->err));
    TRY(find_text(walk, container, "type", &type));
    return use_container(walk, visit, !container || text_equal(type, "auto"));
}

static int read_shell(struct walk *walk, const struct visit *visit)
{
    json_t *environment;
    const char *type;
    TRY(member_find(visit->value, "environment", &environment, walk->err));
    TRY(find_text(walk, environment, "type", &type));
    if (!environment || text_equal(type, "local"))
        return read_inner(walk, visit);
    return use_container(walk, visit, text_equal(type, "container_auto"));
}

static const struct row tools[] = {
    { "function", read_inner, openai_function },
    { "custom", read_inner, openai_function },
    { "namespace", read_inner },
    { "apply_patch", read_inner },
    { "local_shell", read_inner },
    { "computer", read_inner },
    { "computer_use_preview", read_inner },
    { "tool_search", read_hosted_or_client, openai_function, .class = TOOL_SEARCH },
    { "video_read", read_hosted_or_client, .class = TOOL_CODE },
    { "clock", read_use, .class = TOOL_CODE },
    { "file_search", read_use, search, .class = TOOL_SEARCH },
    { "web_search", read_web_search, search, .class = TOOL_SEARCH },
    { "web_search_2025_08_26", read_web_search, search, .class = TOOL_SEARCH },
    /* These ignore external_web_access and filters. */
    { "web_search_preview", read_use, search, .class = TOOL_FETCH },
    { "web_search_preview_2025_03_11", read_use, search, .class = TOOL_FETCH },
    { "code_interpreter", read_code_interpreter, .class = TOOL_CODE },
    { "shell", read_shell, .class = TOOL_CODE },
    { "programmatic_tool_calling", read_use, .class = TOOL_CODE },
    { "image_generation", read_use, .class = TOOL_CODE },
    { "mcp", read_servers, mcp, .class = TOOL_MCP },
    { 0 },
};

/* A bare reference picks a tool that is defined elsewhere. With more, it may be a definition. */
static int visit_reference(struct walk *walk, const struct visit *visit)
{
    static const char *const keys[] = { "type", "name", "server_label", "function", "custom" };
    size_t found = 0;
    for (size_t i = 0; i < COUNT(keys); i++)
        found += json_object_get(visit->value, keys[i]) != NULL;
    if (found == json_object_size(visit->value))
        return walk_object(walk, visit->value, openai_function);
    return use_tool(walk, visit, "type", tools);
}

static int read_references(struct walk *walk, const struct visit *visit)
{
    return walk_each(walk, visit, visit_reference);
}

static const struct row tool_choice[] = {
    { "tools", read_references },
    { "allowed_tools", read_inner, tool_choice },
    { 0 },
};

static const struct row tool_update[] = {
    { "add", read_inner, tool_update },
    { "replace", read_inner, tool_update },
    { "remove", read_references },
    { "reference", read_references },
    { "definition", read_tools, tools },
    { "*", read_use, .class = TOOL_FETCH },
    { 0 },
};

static const struct row text_config[] = { { "format", OPAQUE }, { 0 } };
static const struct row audio[] = { { "data", read_binary }, { 0 } };
static const struct row call[] = { { "arguments", OPAQUE }, { 0 } };
static const struct row tool_call[] = { { "function", read_inner, call }, { 0 } };

/* An input item, a chat message, or a part of either. */
static const struct row item[] = {
    { "content", read_inner, item },
    { "output", read_inner, item },
    { "tool_calls", read_inner, tool_call },
    { "input_audio", read_inner, audio },
    { "audio", read_hidden },
    { "id", read_hidden, .type = "item_reference" },
    { "id", read_hidden, .type = "reasoning" },
    { "id", read_hidden, .type = "" },
    { "arguments", OPAQUE, .type = "function_call" },
    { "arguments", OPAQUE, .type = "tool_search_call" },
    { "action", OPAQUE, .type = "web_search_call" },
    { "action", OPAQUE, .type = "computer_call" },
    { "actions", OPAQUE, .type = "computer_call" },
    { "action", OPAQUE, .type = "local_shell_call" },
    { "action", OPAQUE, .type = "shell_call" },
    { "operation", OPAQUE, .type = "apply_patch_call" },
    { "results", OPAQUE, .type = "web_search_call" },
    { "results", OPAQUE, .type = "file_search_call" },
    { "tools", OPAQUE, .type = "mcp_list_tools" },
    { "error", OPAQUE, .type = "mcp_call" },
    { "result", read_binary, .type = "image_generation_call" },
    { "revised_prompt", OPAQUE, .type = "image_generation_call" },
    { "svg_usage", OPAQUE, .type = "image_generation_call" },
    { "tools", read_inner, tool_update, "configuration_update" },
    { "text", read_inner, text_config, "configuration_update" },
    { "annotations", OPAQUE },
    { "logprobs", OPAQUE },
    { "internal_chat_message_metadata_passthrough", OPAQUE },
    { 0 },
};

static const struct row anywhere[] = {
    { "model", read_model },
    { "tools", read_tools, tools },
    { "network_policy", read_network_policy },
    { "image_url", read_location, .type = "input_image" },
    { "image_url", read_location, .type = "computer_screenshot" },
    { "file_url", read_location, .type = "input_file" },
    { "audio_url", read_location, .type = "input_audio" },
    { "file_data", read_binary },
    { "buffer_id", read_hidden },
    { "file_id", read_hidden },
    { "buffer_id", read_hidden },
    { 0 },
};

static const struct row any_request[] = {
    { "models", read_model }, /* this and the next are gateways' */
    { "fallbacks", read_fallbacks },
    { "n", read_choices },
    { "best_of", read_choices },
    { "web_search_options", read_use, .class = TOOL_FETCH },
    { "data_sources", read_use, .class = TOOL_FETCH }, /* Azure's */
    { "tool_choice", read_inner, tool_choice },
    { "metadata", OPAQUE },
    { "client_metadata", OPAQUE },
    { 0 },
};

static const struct row variables[] = { { "*", read_inner, item }, { 0 } };
static const struct row stored_prompt[] = { { "variables", read_inner, variables }, { 0 } };

static const struct row responses_request[] = {
    { "input", read_inner, item },
    { "instructions", read_inner, item },
    { "max_output_tokens", read_cap },
    { "previous_response_id", read_hidden },
    { "conversation", read_hidden },
    /* A stored prompt has tools of its own. */
    { "prompt", read_use, stored_prompt, .class = TOOL_FETCH },
    { "multi_agent", read_subagent, .class = TOOL_CODE },
    { "text", read_inner, text_config },
    { .inner = any_request },
};

static const struct row chat_request[] = {
    { "messages", read_inner, item },      { "max_tokens", read_cap },
    { "max_completion_tokens", read_cap }, { "functions", read_inner, openai_function },
    { "response_format", OPAQUE },         { .inner = any_request },
};

/* One prompt is a string or a list of token numbers. Each in a list of those is answered. */
static int read_prompts(struct walk *walk, const struct visit *visit)
{
    if (!json_is_number(json_array_get(visit->value, 0)))
        walk->prompts = MAX(json_array_size(visit->value), 1);
    return read_inner(walk, visit);
}

static const struct row completion_request[] = {
    { "prompt", read_prompts },
    { "max_tokens", read_cap },
    { .inner = any_request },
};

static const struct row *table_for(const struct operation *operation)
{
    if (text_after(operation->suffix, "/responses"))
        return responses_request;
    if (text_after(operation->suffix, "/chat/"))
        return chat_request;
    return text_equal(operation->suffix, "/completions") ? completion_request : any_request;
}

/* Azure, and OpenAI's oldest paths, take the model from the path and ignore the body's. */
static int add_first_model(struct walk *walk, const char *path)
{
    const char *folder = strcasestr(path, "/deployments/") ?: strcasestr(path, "/engines/");
    const char *name = folder ? strchr(folder + 1, '/') + 1 : "";
    AUTO_FREE char *model = strndup(name, strcspn(name, "/"));
    return model ? walk_add_first_model(walk, folder ? model : NULL) : fail_memory(walk->err);
}

/* These search the web and open pages, though the request names no tool. */
static int check_search_models(struct walk *walk)
{
    static const char *const marks[] = { "-search-", "deep-research", ":online" };
    for (size_t i = 0; i < walk->facts->models.count; i++)
        for (size_t m = 0; m < COUNT(marks); m++)
            if (strcasestr(walk->facts->models.items[i], marks[m]))
                return use_add(walk, "web_search_options", TOOL_FETCH);
    return 0;
}

/* response.steer and response.inject are refused: they start work that has no request of its own
 * to be counted by. */
static int read_event_type(struct walk *walk)
{
    static const char *const known[] = {
        "response.create",
        "response.interrupt",
        "content_part_buffer.create",
        "content_part_buffer.append",
        "content_part_buffer.delete",
    };
    const char *type;
    TRY(find_text(walk, walk->body, "type", &type));
    walk->facts->is_billed = text_equal(type, "response.create");
    for (size_t i = 0; i < COUNT(known); i++)
        if (text_equal(type, known[i]))
            return 0;
    return fail(walk->err, -EBADMSG,
                "a WebSocket message must be response.create, response.interrupt or one of "
                "content_part_buffer's");
}

int openai_read_request(struct walk *walk, const struct model_request *request)
{
    walk->anywhere = anywhere;
    if (http_is_websocket(request->head))
        TRY(read_event_type(walk));
    TRY(add_first_model(walk, request->path));
    TRY(walk_object(walk, walk->body, table_for(request->operation)));
    return check_search_models(walk);
}
