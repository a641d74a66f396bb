/* Reads what a box sends to an MCP server. */
#pragma once

#include "lib/http/head.h"
#include "lib/policy/facts.h"

#include <jansson.h>

/* BODY is one JSON-RPC message or a batch, and has no repeated key. Fills the tools, ids, is_batch
 * and preview of FACTS. If servers could read the request in different ways, it fails with a
 * sentence for the box; the ids are still filled, so that each can be answered. */
int mcp_read_request(const struct http_head *head, json_t *body, struct facts *facts,
                     struct error *err);
