/* Lists of the names that are allowed: `models.allow`, and an MCP server's `tools`. Each source of
 * a policy adds a filter of its own, and a name must pass them all, so that no source can undo
 * another's restriction. */
#pragma once

#include "lib/policy/policy.h"

/* With no filter, every name is allowed. Otherwise *ORIGIN, if ORIGIN is not NULL, is set to that
 * of the filter which holds or refuses NAME. */
enum rule_action name_filters_judge(const struct name_filters *filters, const char *name,
                                    const char **origin);

/* Appends each filter. The reader takes all that is left, so several sets may follow each other. */
int buf_put_name_filters(struct buf *buf, const struct name_filters *filters);
int reader_name_filters(struct reader *reader, struct name_filters *filters);
