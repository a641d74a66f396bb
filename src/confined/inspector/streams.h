/* Serves the streams that the broker opens (lib/link/inspector.h). A map of this folder:
 *
 *   request.c            turns a request into facts
 *     request_body.c       checks Content-Type, and undoes Content-Encoding
 *     strict_json.c        parses the body, if every parser would read it alike
 *     walk.c               visits each field, by the tables of request_PROTOCOL.c
 *     uses.c               records the tools and URLs that the provider would use
 *     mcp.c                takes the place of the last two for an MCP server (with mcp_preview.c)
 *     member.c             finds a key in any spelling
 *   reply.c              finds a reply's framing, and passes it on with its usage
 *     reply_sse.c          finds the JSON in server-sent events
 *     reply_aws.c          and in AWS's binary events (with base64.c)
 *     reply_scan.c         splits the JSON into tokens
 *     reply_fields.c       says what they mean, for each protocol
 *     reply_event.c        gathers those of one event
 *     reply_usage.c        adds up the events, and decides when the count is final
 *     mcp_list.c           takes the place of the last three for an MCP server */
#pragma once

#include "lib/wire/link.h"

extern const struct link_handler inspector_handlers[];
