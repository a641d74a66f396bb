/* `cordon allow`: a person grants a host that the box has not asked for. The monitor does this for
 * a running box, and the verb itself for a stopped one. */
#pragma once

#include "host/approvals/grants.h"
#include "host/approvals/monitor_context.h"

/* REQUEST is {"host": HOST[:PORT], "always"}. Records the grant, stores it, and widens the
 * context's policy. *ENTRY is what was stored; it has no "id" if the box needed no grant. STORED
 * are the box's own grants. */
int allow_host(const struct monitor_context *context, struct box_approvals *stored,
               const json_t *request, json_t **entry, struct error *err);
/* True if POLICY does not let QUESTION pass, and would after `cordon allow` of its host. */
bool allow_would_lift(const struct policy *policy, const struct question *question);

/* Records a grant that no request came before, in the form of an approval. */
int grant_record(struct audit *audit, const char *id, const char *scope, json_t *grant,
                 const char *summary, struct error *err);
