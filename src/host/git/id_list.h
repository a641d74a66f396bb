/* Lists of git's object ids. */
#pragma once

#include "lib/base/strlist.h"

/* Appends the id that each line of TEXT starts with, if it starts with one. */
int ids_parse(const char *text, struct strlist *ids);
/* Sorts them, for strlist_has_sorted, and drops repeats. */
void ids_sort(struct strlist *ids);
/* Appends a line for each id. */
void ids_print(struct buf *out, const struct strlist *ids);
