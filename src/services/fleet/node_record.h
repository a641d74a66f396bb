/* Copies a line of a node's audit log into this host's log. */
#pragma once

#include "host/audit/audit.h"
#include "host/state/token_usage.h"

/* Records LINE as the box's claim, and adds any tokens in it to USAGE. -EBADMSG if it is no record,
 * or one that no node may report. */
int node_record_take(struct audit *audit, const char *line, size_t len, struct token_usage *usage,
                     struct error *err);
