/* For the parsers that read a file: a state folder in memory, which lasts as long as the program.
 */
#pragma once

#include "fuzz.h"
#include "host/state/state.h"
#include "lib/base/file.h"

const struct state *scratch_state(void);
/* Makes NAME, in that folder, hold these bytes. */
void scratch_put(const char *name, const void *bytes, size_t len);
