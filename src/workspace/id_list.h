/* Lists of git's object ids. A list that is searched must be sorted. */
#pragma once

#include "base/strlist.h"

/* Appends the id that each line of TEXT starts with, if it starts with one. */
int ids_parse(const char *text, struct strlist *ids);
/* Also drops repeats. */
void ids_sort(struct strlist *ids);
bool ids_have(const struct strlist *ids, const char *id);
/* Appends a line for each id. */
void ids_print(struct buf *out, const struct strlist *ids);
