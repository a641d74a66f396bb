/* The methods "tools/list" and "tools/call". */
#pragma once

#include "lib/mcp/mcp.h"

int mcp_list_tools(const struct mcp_server *server, const json_t *params, json_t **result,
                   struct error *err);
int mcp_call_tool(const struct mcp_server *server, const json_t *params, json_t **result,
                  struct error *err);
