/* The optional BOX operand that many verbs take. */
#pragma once

#include "host/state/box.h"

/* The first operand is a name or an id prefix. With none, this is the newest box of the current
 * workspace. -ENOENT if there is no such box. */
int cli_find_box(const struct state *state, const struct strlist *operands, struct box *box,
                 struct error *err);
