/* The line that shows a person what a box asks of an MCP server. */
#pragma once

#include <jansson.h>

/* CALLS holds the parameters of 1 to FACT_TOOLS_MAX calls, each with a name. Gives at most
 * FACT_PREVIEW_MAX bytes of escaped text, or NULL when memory runs out:
 *
 *     search {"query":"x"}; write {"text":"the start[+9000 bytes],"path":"a"}
 *
 * Names and arguments share the room equally, except that what a short one leaves goes to the
 * others. So padding in one does not hide the start of another. Each call may have the same number
 * of shares, and the arguments beyond that number are part of its last. */
char *mcp_preview(const json_t *calls);
