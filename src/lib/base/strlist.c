#include "lib/base/strlist.h"

#include "lib/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void *array_append(void *items, size_t *count, size_t size)
{
    char **array = items;
    /* The capacity is implied: it doubles whenever the count is a power of two. One spare item
     * lets a list end with NULL. */
    if ((*count & (*count - 1)) == 0) {
        char *grown = reallocarray(*array, *count * 2 + 2, size);
        if (!grown)
            return NULL;
        *array = grown;
    }
    return memset(*array + (*count)++ * size, 0, 2 * size);
}

void strlist_free(struct strlist *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strlist){ 0 };
}

static int adopt(struct strlist *list, char *text)
{
    char **slot = text && !list->failed ? ARRAY_APPEND(list->items, list->count) : NULL;
    if (!slot) {
        free(text);
        return list->failed = -ENOMEM;
    }
    *slot = text;
    return 0;
}

int strlist_add(struct strlist *list, const char *text)
{
    return adopt(list, strdup(text));
}

int strlist_addf(struct strlist *list, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    return adopt(list, len < 0 ? NULL : text);
}

int strlist_add_all(struct strlist *list, char *const *items)
{
    for (; items && *items; items++)
        TRY(strlist_add(list, *items));
    return list->failed;
}

static size_t position(const struct strlist *list, const char *text)
{
    size_t i = 0;
    while (i < list->count && strcmp(list->items[i], text) != 0)
        i++;
    return i;
}

bool strlist_has(const struct strlist *list, const char *text)
{
    return position(list, text) < list->count;
}

bool strlist_equal(const struct strlist *one, const struct strlist *other)
{
    for (size_t i = 0; i < one->count && one->count == other->count; i++)
        if (strcmp(one->items[i], other->items[i]) != 0)
            return false;
    return one->count == other->count;
}

int buf_put_strlist(struct buf *buf, const struct strlist *list)
{
    buf_put_u32(buf, (uint32_t)list->count);
    for (size_t i = 0; i < list->count; i++)
        buf_put_string(buf, list->items[i]);
    return buf->failed;
}

int reader_strlist(struct reader *reader, struct strlist *list)
{
    for (uint32_t left = reader_u32(reader); left > 0 && !reader->failed; left--)
        if (strlist_add(list, reader_string(reader, SIZE_MAX)) < 0)
            reader->failed = true;
    return reader->failed ? -EBADMSG : 0;
}

void strmap_free(struct strmap *map)
{
    strlist_free(&map->keys);
    strlist_free(&map->values);
}

int strmap_set(struct strmap *map, const char *key, const char *value)
{
    size_t i = position(&map->keys, key);
    if (i == map->keys.count) {
        /* The value goes first, so that no key is ever left without one. */
        TRY(map->keys.failed);
        TRY(strlist_add(&map->values, value));
        return strlist_add(&map->keys, key);
    }
    char *copy = strdup(value);
    if (!copy)
        return -ENOMEM;
    free(map->values.items[i]);
    map->values.items[i] = copy;
    return 0;
}

const char *strmap_get(const struct strmap *map, const char *key)
{
    size_t i = position(&map->keys, key);
    return i < map->keys.count ? map->values.items[i] : NULL;
}
