/* Decides by what the inspector found in a request: its models and its tools. */
#pragma once

#include "lib/policy/decide.h"
#include "lib/policy/facts.h"

/* Of one request, so that a person can read them all. */
#define HELD_TOOLS_MAX 16

/* A held tool that would contact a server is called NAME->HOST:PORT, or NAME and this. */
#define TO_ANY_HOST "->ANY-HOST"

struct verdict {
    struct strlist tools;      /* the name of each tool, once */
    struct strlist held_tools; /* those that a person must approve, sorted */
    const char *refused_tool;  /* after a refusal: the tool that caused it, or NULL */
    char *request_command;     /* and the command that asks for that tool, or NULL */
};

void verdict_free(struct verdict *verdict);
/* Fails, with a sentence for the box, if the request is refused. VERDICT starts as { 0 }, and is to
 * be freed whatever the result. */
int policy_verdict(const struct policy *policy, const struct question *question,
                   const struct facts *facts, struct verdict *verdict, struct error *why);
/* Appends the filters of the MCP server that QUESTION goes to. */
int buf_put_mcp_filters(struct buf *buf, const struct policy *policy,
                        const struct question *question);
