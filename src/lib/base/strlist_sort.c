/* Sorted lists. */
#include "lib/base/strlist.h"

#include <string.h>

static int compare_items(const void *one, const void *other)
{
    return strcmp(*(char *const *)one, *(char *const *)other);
}

void strlist_sort(struct strlist *list)
{
    if (list->count > 0)
        qsort(list->items, list->count, sizeof *list->items, compare_items);
}

bool strlist_has_sorted(const struct strlist *list, const char *text)
{
    return list->count > 0 &&
           bsearch(&text, list->items, list->count, sizeof *list->items, compare_items);
}
