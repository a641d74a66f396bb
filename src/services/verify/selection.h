/* Options that pick some rows of a table by name: --probes A,B and --targets A,B. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strlist.h"

/* Splits each of GIVEN at its commas into CHOSEN, and fails for a name that is not in KNOWN. NOUN
 * is for the message. */
int selection_read(const struct strlist *given, const struct strlist *known, const char *noun,
                   struct strlist *chosen, struct error *err);
