#include "confined/scan/scan.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define MEMORY_LIMIT (512 * MIB)
#define STEP_LIMIT 20000000

struct allocation {
    struct allocation *older;
    size_t size;
    max_align_t bytes[];
};

void scan_release(struct scan *scan, const struct allocation *mark)
{
    while (scan->memory != mark) {
        struct allocation *newest = scan->memory;
        scan->memory = newest->older;
        scan->memory_used -= newest->size;
        free(newest);
    }
}

void scan_free(struct scan *scan)
{
    scan_release(scan, NULL);
}

void scan_fail(struct scan *scan, int code, struct place at, const char *format, ...)
{
    if (scan->err.code)
        return;
    char text[sizeof scan->err.text];
    va_list args;
    va_start(args, format);
    errno = -code;
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    if (at.line)
        error_set(&scan->err, code, "%s:%u: %s", at.file, at.line, text);
    else
        error_set(&scan->err, code, "%s: %s", at.file, text);
}

bool scan_spend(struct scan *scan, size_t steps)
{
    scan->steps += steps;
    if (scan->steps > STEP_LIMIT)
        scan_fail(scan, -ELOOP, scan->input, "expands to too much work to grade; split it up");
    return !scan->err.code;
}

void *scan_alloc(struct scan *scan, size_t count, size_t size)
{
    if (count > MEMORY_LIMIT / size || scan->memory_used + count * size > MEMORY_LIMIT)
        scan_fail(scan, -ELOOP, scan->input, "expands past %zu MiB of memory; scan less at once",
                  MEMORY_LIMIT / MIB);
    if (scan->err.code)
        return NULL;
    size_t total = sizeof(struct allocation) + count * size;
    struct allocation *fresh = calloc(1, total);
    if (!fresh) {
        scan_out_of_memory(scan);
        return NULL;
    }
    fresh->older = scan->memory;
    fresh->size = total;
    scan->memory = fresh;
    scan->memory_used += total;
    return fresh->bytes;
}

const char *scan_copy(struct scan *scan, const char *bytes, size_t len)
{
    char *copy = scan_alloc(scan, len + 1, 1);
    return copy ? memcpy(copy, bytes, len) : "";
}

const char *scan_format(struct scan *scan, const char *format, ...)
{
    if (scan->err.code)
        return "";
    char *text;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    if (len < 0) {
        scan_out_of_memory(scan);
        return "";
    }
    const char *copy = scan_copy(scan, text, len);
    free(text);
    return copy;
}

const char *scan_split(struct scan *scan, const char **rest, const char *separators)
{
    const char *start = *rest;
    size_t len = strcspn(start, separators);
    *rest = start[len] ? start + len + 1 : NULL;
    return scan_copy(scan, start, len);
}

const char *scan_trim(struct scan *scan, const char *text)
{
    text += strspn(text, " \t\r\n");
    size_t len = strlen(text);
    while (len > 0 && strchr(" \t\r\n", text[len - 1]))
        len--;
    return text[len] ? scan_copy(scan, text, len) : text;
}
