/* The `text` of a file in a profile's `agent.home`. docs/reference/agents.md lists its variables.
 */
#pragma once

#include "host/state/box.h"
#include "lib/policy/policy.h"

/* What every agent is told: one line with no quote or backslash, so it fits in any string. */
extern const char template_briefing[];

struct template_values {
    const struct state *state;
    const struct box *box;
    const json_t *servers; /* from template_servers */
};

/* An array with an object for each `mcp` entry, which holds the values of ${mcp.FIELD}. NULL when
 * memory runs out. */
json_t *template_servers(const struct box *box, const struct policy *policy);
bool template_has_servers(const char *text);
/* A line with a ${mcp.FIELD} is written once for each server that has all of that line's fields.
 * TEXT may be NULL. */
int template_expand(const struct template_values *values, const char *text, struct buf *out);
