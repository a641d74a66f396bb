/* Lists and maps that own their strings. Both start as { 0 } and keep the order of insertion. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/reader.h"

struct strlist {
    char **items; /* ends with NULL once anything was added, so it serves as an argv */
    size_t count;
    int failed; /* the first failure, so that a series of additions needs one check */
};

#define AUTO_STRLIST AUTO(strlist_free)

void strlist_free(struct strlist *list);
int strlist_add(struct strlist *list, const char *text);
int strlist_addf(struct strlist *list, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* ITEMS ends with NULL, or is NULL. */
int strlist_add_all(struct strlist *list, char *const *items);
void strlist_sort(struct strlist *list);
/* For a list that strlist_sort has sorted. */
bool strlist_has_sorted(const struct strlist *list, const char *text);
bool strlist_has(const struct strlist *list, const char *text);
/* True if both have the same items in the same order. */
bool strlist_equal(const struct strlist *one, const struct strlist *other);
int buf_put_strlist(struct buf *buf, const struct strlist *list);
int reader_strlist(struct reader *reader, struct strlist *list);

struct strmap {
    struct strlist keys;
    struct strlist values;
};

#define AUTO_STRMAP AUTO(strmap_free)

void strmap_free(struct strmap *map);
int strmap_set(struct strmap *map, const char *key, const char *value);
const char *strmap_get(const struct strmap *map, const char *key);

/* Makes room for one more item of SIZE bytes in *ITEMS, which holds *COUNT, and returns it zeroed,
 * or NULL. For arrays that start as NULL and grow only here. */
void *array_append(void *items, size_t *count, size_t size);
#define ARRAY_APPEND(items, count) \
    ((__typeof__(items))array_append(&(items), &(count), sizeof(__typeof__(*(items)))))
