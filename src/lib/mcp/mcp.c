#include "lib/mcp/mcp.h"

#include "lib/base/text.h"
#include "lib/mcp/tools.h"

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

static int initialize(const struct mcp_server *server, const json_t *params, json_t **result,
                      struct error *err)
{
    const char *wanted = json_text_at(params, "protocolVersion"), *version = versions[0];
    for (size_t i = 0; wanted && i < COUNT(versions); i++)
        if (text_equal(versions[i], wanted))
            version = versions[i];
    *result = json_pack("{s:s, s:{s:{}}, s:{s:s, s:s}, s:s*}", "protocolVersion", version,
                        "capabilities", "tools", "serverInfo", "name", server->name, "version",
                        CORDON_VERSION, "instructions", server->instructions);
    return 0;
}

static int ping(const struct mcp_server *server, const json_t *params, json_t **result,
                struct error *err)
{
    *result = json_object();
    return 0;
}

static const struct method {
    const char *name;
    /* A result that is left NULL means that memory ran out. */
    int (*run)(const struct mcp_server *server, const json_t *params, json_t **result,
               struct error *err);
} methods[] = {
    { "initialize", initialize },
    { "ping", ping },
    { "tools/list", mcp_list_tools },
    { "tools/call", mcp_call_tool },
};

static json_t *rpc_failure(json_t *id, enum rpc_error code, const char *message)
{
    return json_pack("{s:s, s:O?, s:{s:i, s:o}}", "jsonrpc", "2.0", "id", id, "error", "code", code,
                     "message", json_lossy(message));
}

static json_t *run_method(const struct mcp_server *server, const struct method *method, json_t *id,
                          const json_t *params)
{
    AUTO_JSON *result = NULL;
    struct error err;
    if (method->run(server, params, &result, &err) < 0)
        return rpc_failure(id, err.code == -EINVAL ? RPC_INVALID_PARAMS : RPC_INTERNAL_ERROR,
                           err.text);
    if (!result)
        return rpc_failure(id, RPC_INTERNAL_ERROR, "out of memory");
    return json_pack("{s:s, s:O, s:O}", "jsonrpc", "2.0", "id", id, "result", result);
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
    for (size_t i = 0; i < COUNT(methods); i++)
        if (text_equal(methods[i].name, name))
            return run_method(server, &methods[i], id, json_object_get(message, "params"));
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

/* False once the input has ended. Of a line that is too long, only the failure is kept. */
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
