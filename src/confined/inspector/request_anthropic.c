/* Anthropic's Messages API, with its beta features. */
#include "confined/inspector/request_protocols.h"

/* More than the API takes. It bounds the search for a toolset's server. */
#define MCP_SERVERS_MAX 32

static const struct row source[] = {
    { "data", OPAQUE, .type = "text" },
    { "data", read_binary },
    { "content", read_inner, anthropic_block },
    { 0 },
};

/* A message, or a block of its content. */
const struct row anthropic_block[] = {
    { "content", read_inner, anthropic_block },
    { "input", OPAQUE, .type = "tool_use" },
    { "input", OPAQUE, .type = "server_tool_use" },
    { "input", OPAQUE, .type = "mcp_tool_use" },
    { "source", OPAQUE, .type = "search_result" },
    { "source", read_location, source, "image" },
    { "source", read_location, source, "document" },
    { "citations", OPAQUE, .type = "text" },
    { "url", OPAQUE, .type = "web_search_result" },
    { "url", OPAQUE, .type = "web_fetch_result" },
    { "tools", OPAQUE, .type = "mcp_tool_listing" },
    { "from", OPAQUE, .type = "fallback" },
    { "to", OPAQUE, .type = "fallback" },
    { "trigger", OPAQUE, .type = "fallback" },
    { "tabs", OPAQUE, .type = "browser_state" },
    { "state_changes", OPAQUE, .type = "browser_state" },
    { 0 },
};

static const struct row client_tool[] = {
    { "input_schema", OPAQUE },
    { "input_examples", OPAQUE },
    { "configs", OPAQUE },
    { 0 },
};

static const struct row web_tool[] = {
    { "allowed_domains", OPAQUE },
    { "blocked_domains", OPAQUE },
    { "url_sources", OPAQUE },
    { 0 },
};

static const struct row advisor[] = { { "max_tokens", read_cap }, { 0 } };

static const struct row mcp_toolset[] = {
    { "mcp_server_name", OPAQUE },
    { "configs", OPAQUE },
    { "tools", OPAQUE },
    { 0 },
};

static const struct row mcp_server[] = {
    { "url", read_address, .type = "url" },
    { "name", OPAQUE },
    { "headers", read_headers },
    { 0 },
};

static int read_web_fetch(struct walk *walk, const struct visit *visit)
{
    json_t *domains;
    TRY(member_find(visit->value, "allowed_domains", &domains, walk->err));
    TRY(use_domains(walk, visit->name, domains));
    return read_inner(walk, visit);
}

/* A server that the request defines is a use already. Any other could be anywhere. */
static int read_mcp_toolset(struct walk *walk, const struct visit *visit)
{
    const json_t *name = json_object_get(visit->value, "mcp_server_name");
    const json_t *servers = json_object_get(walk->body, "mcp_servers");
    for (size_t i = 0; i < MCP_SERVERS_MAX && json_is_string(name); i++)
        if (json_equal(name, json_object_get(json_array_get(servers, i), "name")))
            return read_inner(walk, visit);
    return read_use(walk, visit);
}

/* A later version of a tool that the provider runs may reach further, so each is listed. */
const struct row anthropic_tools[] = {
    { "", read_inner, client_tool },
    { "custom", read_inner, client_tool },
    { "bash_########", read_inner, client_tool },
    { "computer_########", read_inner, client_tool },
    { "memory_########", read_inner, client_tool },
    { "text_editor_########", read_inner, client_tool },
    { "browser_toolset_20260801", read_inner, client_tool },
    { "computer_toolset_20260801", read_inner, client_tool },
    { "wait_20261101", read_inner, client_tool },
    /* In a block that adds or removes a tool. */
    { "tool_definition", read_inner },
    { "tool_reference", read_inner },
    { "mcp_tool_reference", read_inner },
    { "mcp_toolset_reference", read_inner },

    { "web_search_20250305", read_use, web_tool, .class = TOOL_SEARCH },
    { "web_search_20260209", read_use, web_tool, .class = TOOL_SEARCH },
    { "web_search_20260318", read_use, web_tool, .class = TOOL_SEARCH },
    { "tool_search_tool_bm25", read_use, .class = TOOL_SEARCH },
    { "tool_search_tool_bm25_20251119", read_use, .class = TOOL_SEARCH },
    { "tool_search_tool_regex", read_use, .class = TOOL_SEARCH },
    { "tool_search_tool_regex_20251119", read_use, .class = TOOL_SEARCH },
    { "code_execution_20250522", read_use, .class = TOOL_CODE },
    { "code_execution_20250825", read_use, .class = TOOL_CODE },
    { "code_execution_20260120", read_use, .class = TOOL_CODE },
    { "code_execution_20260521", read_use, .class = TOOL_CODE },
    { "advisor_20260301", read_subagent, advisor, .class = TOOL_CODE },
    { "web_fetch_20250910", read_web_fetch, web_tool },
    { "web_fetch_20260209", read_web_fetch, web_tool },
    { "web_fetch_20260309", read_web_fetch, web_tool },
    { "web_fetch_20260318", read_web_fetch, web_tool },
    { "mcp_toolset", read_mcp_toolset, mcp_toolset, .class = TOOL_MCP },
    { 0 },
};

const struct row anthropic_anywhere[] = {
    { "model", read_model },
    { "tools", read_tools, anthropic_tools },
    { "tool", read_tools, anthropic_tools },
    { "definition", read_tools, anthropic_tools },
    { "mcp_servers", read_servers, mcp_server, .class = TOOL_MCP },
    { "network_policy", read_use, .class = TOOL_FETCH },
    { "file_id", read_hidden },
    { "previous_message_id", read_hidden, .type = "continue" },
    { 0 },
};

static const struct row output_config[] = { { "format", OPAQUE }, { 0 } };
static const struct row resumption[] = { { "token", read_hidden }, { 0 } };

/* Claude Code describes its permissions and the repository's remotes to a classifier. */
static const struct row safeguard[] = {
    { "classifier_context", OPAQUE },
    { "classifier_tool_calls", OPAQUE },
    { 0 },
};

const struct row anthropic_request[] = {
    { "fallbacks", read_fallbacks, anthropic_request },
    { "fallback", read_fallbacks, anthropic_request },
    { "max_tokens", read_cap },
    { "messages", read_inner, anthropic_block },
    { "system", read_inner, anthropic_block },
    { "container", read_hidden },
    { "resumption", read_inner, resumption },
    { "output_config", read_inner, output_config },
    { "output_format", OPAQUE },
    { "safeguards", read_inner, safeguard },
    { "metadata", OPAQUE },
    { 0 },
};

int anthropic_read_request(struct walk *walk, const struct model_request *request)
{
    walk->anywhere = anthropic_anywhere;
    TRY(walk_add_first_model(walk, request->model));
    return walk_object(walk, walk->body, anthropic_request);
}
