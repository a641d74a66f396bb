#include "host/launch/hidden_notice.h"

#include "lib/base/say.h"
#include "lib/base/text.h"

#define NAMED_MAX 12
#define NAME_SHOWN_MAX 200

static size_t depth_of(const char *path)
{
    size_t depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

/* Shallow paths first: they are the most likely to be the user's own files. */
static int compare_paths(const void *one, const void *other)
{
    const char *a = *(char *const *)one, *b = *(char *const *)other;
    return depth_of(a) == depth_of(b) ? strcmp(a, b) : depth_of(a) < depth_of(b) ? -1 : 1;
}

void say_hidden(const struct strlist *from_copy, const struct strlist *from_overlays)
{
    AUTO_STRLIST struct strlist all = { 0 };
    AUTO_BUF struct buf names = { 0 };
    strlist_add_all(&all, from_copy->items);
    strlist_add_all(&all, from_overlays->items);
    if (all.count == 0)
        return;
    qsort(all.items, all.count, sizeof *all.items, compare_paths);
    size_t in_read_paths = 0;
    for (size_t i = 0; i < all.count; i++) {
        const char *item = all.items[i];
        in_read_paths += item[0] == '/' || strstr(item, " /");
        if (i >= NAMED_MAX)
            continue;
        buf_add_text(&names, i ? ", " : "");
        text_escape(&names, item, strnlen(item, NAME_SHOWN_MAX), ESCAPE_LINE);
    }
    if (all.count > NAMED_MAX)
        buf_printf(&names, " and %zu more", all.count - NAMED_MAX);
    say("hidden from the box: %s; to show one, %s%s%s", buf_text(&names),
        in_read_paths < all.count ? "list it under files.show in a policy" : "",
        in_read_paths && in_read_paths < all.count ? ", or, in a read path, " : "",
        in_read_paths ? "name it with --read" : "");
}
