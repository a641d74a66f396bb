/* A Model Context Protocol server for a table of tools. It speaks JSON-RPC, one message a line. */
#pragma once

#include "lib/base/json_fields.h"

#define MCP_MESSAGE_MAX (4 * MIB)

enum mcp_type {
    MCP_STRING = FIELD_TEXT,
    MCP_BOOLEAN = FIELD_FLAG,
    MCP_INTEGER = FIELD_COUNT,
    MCP_STRINGS = FIELD_TEXTS,
};

struct mcp_parameter {
    const char *name;
    enum mcp_type type;
    bool required;
    const char *description;
};

#define MCP_PARAMETERS(...) ((const struct mcp_parameter[]){ __VA_ARGS__, { 0 } })

/* A table ends with { 0 }. */
struct mcp_tool {
    const char *name;
    const char *description;
    const struct mcp_parameter *parameters; /* ends with { 0 } */
    /* ARGUMENTS are already checked. *RESULT is an object, or NULL if memory ran out. ERR is shown
     * to the client's model. */
    int (*call)(void *context, const json_t *arguments, json_t **result, struct error *err);
    void *context; /* for `call`; NULL gives it the server's */
};

struct mcp_server {
    const char *name;
    const char *instructions;
    const struct mcp_tool *tools;
    void *context;
};

/* The reply to one line, or NULL if the line needs none. Only the tools do I/O. */
json_t *mcp_reply(const struct mcp_server *server, const char *line, size_t len);

/* Answers standard input on standard output, one message at a time, until the input ends. */
int mcp_serve(const struct mcp_server *server, struct error *err);
