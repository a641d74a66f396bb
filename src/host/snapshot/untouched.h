/* A shortcut for a small copy in which nothing was written, where starting cordon-changes would be
 * much of the cost of the whole run. Only the stamps of paths that Cordon itself made are read. It
 * serves to count changes, and never to show or apply them. */
#pragma once

#include "host/state/box.h"

#define UNTOUCHED_PATHS_MAX 128

/* PATHS names every file and folder of the new copy. If this fails, there is just no shortcut. */
void untouched_note(const struct box *box, const struct strlist *paths);
bool untouched_holds(const struct box *box);
