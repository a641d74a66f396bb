#include "lib/mcp/mcp.h"

#include "lib/base/text.h"

#include <stdio.h>

enum rpc_error {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_NO_SUCH_METHOD = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
};

/* Newest first. They differ in nothing that a server of plain tools uses. */
static const char *const versions[] = { "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05" };

static json_t *initialize(const struct mcp_server *server, const json_t *params)
{
    const char *wanted = json_text_at(params, "protocolVersion"), *version = versions[0];
    for (size_t i = 0; wanted && i < COUNT(versions); i++)
        if (text_equal(versions[i], wanted))
            version = versions[i];
    return json_pack("{s:s, s:{s:{}}, s:{s:s, s:s}, s:s*}", "protocolVersion", version,
                     "capabilities", "tools", "serverInfo", "name", server->name, "version",
                     CORDON_VERSION, "instructions", server->instructions);
}

static const char *const type_names[] = {
    [MCP_STRING] = "string",
    [MCP_BOOLEAN] = "boolean",
    [MCP_INTEGER] = "integer",
    [MCP_STRINGS] = "array",
};

static json_t *schema_of(const struct mcp_tool *tool)
{
    json_t *properties = json_object(), *required = json_array();
    for (const struct mcp_parameter *parameter = tool->parameters; parameter->name; parameter++) {
        json_t *property = json_pack("{s:s, s:s}", "type", type_names[parameter->type],
                                     "description", parameter->description);
        if (parameter->type == MCP_STRINGS)
            json_object_set_new(property, "items", json_pack("{s:s}", "type", "string"));
        json_object_set_new(properties, parameter->name, property);
        if (parameter->required)
            json_array_append_new(required, json_string(parameter->name));
    }
    return json_pack("{s:s, s:o, s:o, s:b}", "type", "object", "properties", properties, "required",
                     required, "additionalProperties", false);
}

static json_t *list_tools(const struct mcp_server *server)
{
    json_t *tools = json_array();
    for (const struct mcp_tool *tool = server->tools; tool->name; tool++)
        json_array_append_new(tools, json_pack("{s:s, s:s, s:o}", "name", tool->name, "description",
                                               tool->description, "inputSchema", schema_of(tool)));
    return json_pack("{s:o}", "tools", tools);
}

static int check_arguments(const struct mcp_tool *tool, const json_t *arguments, struct error *err)
{
    AUTO_JSON *rest = json_copy((json_t *)arguments);
    for (const struct mcp_parameter *parameter = tool->parameters; parameter->name; parameter++) {
        const struct field field[] = {
            { parameter->name, (enum field_kind)parameter->type, parameter->required }, { 0 }
        };
        /* FIELD_COUNT has a range, but each tool checks its own and says what it is. */
        bool is_integer = parameter->type == MCP_INTEGER &&
                          json_is_integer(json_object_get(rest, parameter->name));
        if (!is_integer && fields_check_known(rest, field, NULL) < 0)
            return fail(err, -EINVAL, "%s needs '%s' to be of type %s", tool->name, parameter->name,
                        type_names[parameter->type]);
        json_object_del(rest, parameter->name);
    }
    if (json_object_size(rest) > 0)
        return fail(err, -EINVAL, "%s has no argument '%s'", tool->name,
                    json_object_iter_key(json_object_iter(rest)));
    return 0;
}

/* A tool's failure is a result, not an error of the protocol, so that the model gets to read it. */
static json_t *run_tool(const struct mcp_server *server, const struct mcp_tool *tool,
                        const json_t *arguments)
{
    AUTO_JSON *result = NULL;
    AUTO_BUF struct buf text = { 0 };
    struct error why = { .text = "out of memory" };
    if (check_arguments(tool, arguments, &why) < 0 ||
        tool->call(tool->context ?: server->context, arguments, &result, &why) < 0 || !result)
        return json_pack("{s:[{s:s, s:o}], s:b}", "content", "type", "text", "text",
                         json_lossy(why.text), "isError", true);
    if (json_append_to(&text, result) < 0)
        return NULL;
    return json_pack("{s:[{s:s, s:s}], s:O, s:b}", "content", "type", "text", "text", text.data,
                     "structuredContent", result, "isError", false);
}

static json_t *rpc_failure(json_t *id, enum rpc_error code, const char *message)
{
    return json_pack("{s:s, s:O?, s:{s:i, s:o}}", "jsonrpc", "2.0", "id", id, "error", "code", code,
                     "message", json_lossy(message));
}

/* Takes RESULT; NULL means that memory ran out. */
static json_t *rpc_result(json_t *id, json_t *result)
{
    if (!result)
        return rpc_failure(id, RPC_INTERNAL_ERROR, "out of memory");
    return json_pack("{s:s, s:O, s:o}", "jsonrpc", "2.0", "id", id, "result", result);
}

static json_t *call_tool(const struct mcp_server *server, json_t *id, const json_t *params)
{
    const struct mcp_tool *tool = server->tools;
    while (tool->name && !text_equal(tool->name, json_text_or_empty(params, "name")))
        tool++;
    if (!tool->name)
        return rpc_failure(id, RPC_INVALID_PARAMS, "there is no such tool; tools/list names them");
    json_t *given = json_object_get(params, "arguments");
    AUTO_JSON *arguments = given && !json_is_null(given) ? json_incref(given) : json_object();
    if (!json_is_object(arguments))
        return rpc_failure(id, RPC_INVALID_PARAMS, "a tool's arguments are an object");
    return rpc_result(id, run_tool(server, tool, arguments));
}

static json_t *reply_to(const struct mcp_server *server, const json_t *message)
{
    json_t *id = json_object_get(message, "id");
    const char *name = json_text_at(message, "method");
    bool is_reply = json_object_get(message, "result") || json_object_get(message, "error");
    if (name ? !id : is_reply)
        return NULL;
    bool has_id = json_is_string(id) || json_is_number(id);
    if (!name || !has_id)
        return rpc_failure(has_id ? id : NULL, RPC_INVALID_REQUEST,
                           "a request has a method, and a string or a number as its id");
    const json_t *params = json_object_get(message, "params");
    if (text_equal(name, "initialize"))
        return rpc_result(id, initialize(server, params));
    if (text_equal(name, "ping"))
        return rpc_result(id, json_object());
    if (text_equal(name, "tools/list"))
        return rpc_result(id, list_tools(server));
    if (text_equal(name, "tools/call"))
        return call_tool(server, id, params);
    return rpc_failure(id, RPC_NO_SUCH_METHOD, "there is no such method");
}

json_t *mcp_reply(const struct mcp_server *server, const char *line, size_t len)
{
    json_error_t fault;
    AUTO_JSON *message = json_loadb(line, len, JSON_DECODE_ANY, &fault);
    if (!message)
        return rpc_failure(NULL, RPC_PARSE_ERROR, fault.text);
    if (json_array_size(message) == 0)
        return reply_to(server, message);
    AUTO_JSON *replies = json_array();
    for (size_t i = 0; i < json_array_size(message); i++)
        json_array_append_new(replies, reply_to(server, json_array_get(message, i)));
    return json_array_size(replies) > 0 ? take_ptr(&replies) : NULL;
}

/* False once the input has ended. A line that is too long sets LINE's `failed`. */
static bool read_line(struct buf *line)
{
    buf_reset(line);
    int byte;
    while ((byte = getchar_unlocked()) != EOF && byte != '\n')
        buf_put_u8(line, (uint8_t)byte);
    return byte != EOF || line->len > 0;
}

int mcp_serve(const struct mcp_server *server, struct error *err)
{
    AUTO_BUF struct buf line = { .limit = MCP_MESSAGE_MAX };
    while (read_line(&line)) {
        if (!line.failed && strspn(buf_text(&line), " \t\r") == line.len)
            continue;
        AUTO_JSON *reply = line.failed
                               ? rpc_failure(NULL, RPC_INVALID_REQUEST, "the message is too long")
                               : mcp_reply(server, line.data, line.len);
        if (reply)
            TRY(json_print(reply, err));
    }
    return ferror(stdin) ? fail(err, -errno, "cannot read standard input: %m") : 0;
}
