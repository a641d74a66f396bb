/* Keeps git's objects for a box, where the user's `git gc` cannot take them away. */
#pragma once

#include "base/error.h"

/* Puts the objects of the folder SOURCE, and of its alternates, in the folder LENT: by hard link,
 * from there or from EARLIER (what another box was lent, or -1), and otherwise by copy. Whatever
 * was reachable before this began is there at its end, even if git was repacking meanwhile. */
int objects_lend(const char *source, int lent, int earlier, struct error *err);
