/* The optional BOX operand of the verbs that read a log, which outlives its box. */
#pragma once

#include "host/audit/audit_read.h"

/* As cli_find_box, and failing that among the logs of removed boxes. BOX is left closed (its fd is
 * -1) for one that was removed. */
int cli_find_log(const struct state *state, const struct strlist *operands, struct box *box,
                 struct audit_owner *owner, struct error *err);
