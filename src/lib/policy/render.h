/* Prints a policy's JSON form as YAML, for people to read. */
#pragma once

#include "lib/base/buf.h"

#include <jansson.h>

/* Leaves out what is empty or false. If the document has `origins`, each value gets its origin as a
 * comment. The text is safe on a terminal. */
int policy_render(const json_t *document, struct buf *out);
/* Appends TEXT as one YAML string on one line, in quotes if need be. */
void policy_render_text(struct buf *out, const char *text);
