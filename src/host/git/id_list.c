#include "host/git/id_list.h"

#include "host/git/git.h"
#include "host/git/git_formats.h"
#include "lib/base/text.h"

int ids_parse(const char *text, struct strlist *ids)
{
    for (const char *line = text; *line; line = git_next_line(line))
        if (git_id_length(line))
            strlist_add(ids, object_id_in(line).text);
    return ids->failed;
}

void ids_sort(struct strlist *ids)
{
    if (ids->count == 0)
        return;
    strlist_sort(ids);
    size_t kept = 1;
    for (size_t i = 1; i < ids->count; i++) {
        if (text_equal(ids->items[i], ids->items[kept - 1]))
            free(ids->items[i]);
        else
            ids->items[kept++] = ids->items[i];
    }
    ids->items[ids->count = kept] = NULL;
}

void ids_print(struct buf *out, const struct strlist *ids)
{
    for (size_t i = 0; i < ids->count; i++)
        buf_printf(out, "%s\n", ids->items[i]);
}
