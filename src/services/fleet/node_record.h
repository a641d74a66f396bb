/* A line of a node's audit log, on its way into this host's. */
#pragma once

#include "host/audit/audit.h"

/* Records it as the box's claim. -EBADMSG if it is no record, or none that a node may make. */
int node_record_take(struct audit *audit, const char *line, size_t len, struct error *err);
