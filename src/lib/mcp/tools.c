#include "lib/mcp/tools.h"

#include "lib/base/text.h"

static const char *const type_names[] = {
    [MCP_STRING] = "string",
    [MCP_BOOLEAN] = "boolean",
    [MCP_INTEGER] = "integer",
    [MCP_STRINGS] = "array",
};

static json_t *schema_of(const struct mcp_tool *tool)
{
    AUTO_JSON *properties = json_object(), *required = json_array();
    int failed = 0;
    for (const struct mcp_parameter *parameter = tool->parameters; parameter->name; parameter++) {
        json_t *property = json_pack("{s:s, s:s}", "type", type_names[parameter->type],
                                     "description", parameter->description);
        if (parameter->type == MCP_STRINGS)
            failed |= json_object_set_new(property, "items", json_pack("{s:s}", "type", "string"));
        failed |= json_object_set_new(properties, parameter->name, property);
        if (parameter->required)
            failed |= json_array_append_new(required, json_string(parameter->name));
    }
    return failed ? NULL
                  : json_pack("{s:s, s:O, s:O, s:b}", "type", "object", "properties", properties,
                              "required", required, "additionalProperties", false);
}

int mcp_list_tools(const struct mcp_server *server, const json_t *params, json_t **result,
                   struct error *err)
{
    AUTO_JSON *tools = json_array();
    for (const struct mcp_tool *tool = server->tools; tool->name; tool++) {
        json_t *entry = json_pack("{s:s, s:s, s:o}", "name", tool->name, "description",
                                  tool->description, "inputSchema", schema_of(tool));
        if (json_array_append_new(tools, entry) < 0)
            return fail_memory(err);
    }
    *result = json_pack("{s:O}", "tools", tools);
    return 0;
}

static bool has_type(const json_t *value, enum mcp_type type)
{
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!json_is_string(json_array_get(value, i)))
            return false;
    return type == MCP_STRING    ? json_is_string(value)
           : type == MCP_BOOLEAN ? json_is_boolean(value)
           : type == MCP_INTEGER ? json_is_integer(value)
                                 : json_is_array(value);
}

static int check_arguments(const struct mcp_tool *tool, const json_t *arguments, struct error *err)
{
    AUTO_JSON *rest = json_copy((json_t *)arguments);
    if (!rest)
        return fail_memory(err);
    for (const struct mcp_parameter *parameter = tool->parameters; parameter->name; parameter++) {
        const json_t *value = json_object_get(arguments, parameter->name);
        bool given = value && !json_is_null(value);
        if (given ? !has_type(value, parameter->type) : parameter->required)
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
    struct error why;
    if (check_arguments(tool, arguments, &why) < 0 ||
        tool->call(server->context, arguments, &result, &why) < 0)
        return json_pack("{s:[{s:s, s:o}], s:b}", "content", "type", "text", "text",
                         json_lossy(why.text), "isError", true);
    if (json_append_to(&text, result) < 0)
        return NULL;
    return json_pack("{s:[{s:s, s:s}], s:O, s:b}", "content", "type", "text", "text", text.data,
                     "structuredContent", result, "isError", false);
}

int mcp_call_tool(const struct mcp_server *server, const json_t *params, json_t **result,
                  struct error *err)
{
    const char *name = json_text_at(params, "name");
    const struct mcp_tool *tool = server->tools;
    while (tool->name && !(name && text_equal(tool->name, name)))
        tool++;
    if (!tool->name)
        return fail(err, -EINVAL, "there is no such tool; tools/list names them");
    json_t *given = json_object_get(params, "arguments");
    AUTO_JSON *arguments = given && !json_is_null(given) ? json_incref(given) : json_object();
    if (!json_is_object(arguments))
        return fail(err, -EINVAL, "a tool's arguments are an object");
    *result = run_tool(server, tool, arguments);
    return 0;
}
