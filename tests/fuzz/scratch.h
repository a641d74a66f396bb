/* For the parsers that read a file: a state folder in memory, which lasts as long as the program.
 */
#pragma once

#include "base/file.h"
#include "fuzz.h"
#include "store/state.h"

const struct state *scratch_state(void);
/* Makes NAME, in that folder, hold these bytes. */
void scratch_put(const char *name, const void *bytes, size_t len);
