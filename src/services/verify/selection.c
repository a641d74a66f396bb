#include "services/verify/selection.h"

#include "lib/base/text.h"

static int refuse(const char *name, const struct strlist *known, const char *noun,
                  struct error *err)
{
    struct suggestion suggestion = { .typed = name };
    AUTO_BUF struct buf all = { 0 };
    for (size_t i = 0; i < known->count; i++) {
        suggestion_consider(&suggestion, known->items[i]);
        buf_printf(&all, "%s%s", i > 0 ? ", " : "", known->items[i]);
    }
    if (suggestion.best)
        return fail(err, -EINVAL, "unknown %s '%s'; did you mean %s?", noun, name, suggestion.best);
    return fail(err, -EINVAL, "unknown %s '%s'; there are: %s", noun, name, buf_text(&all));
}

int selection_read(const struct strlist *given, const struct strlist *known, const char *noun,
                   struct strlist *chosen, struct error *err)
{
    for (size_t i = 0; i < given->count; i++) {
        AUTO_FREE char *copy = strdup(given->items[i]);
        if (!copy)
            return fail_memory(err);
        for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
            name += strspn(name, " ");
            if (!strlist_has(known, name))
                return refuse(name, known, noun, err);
            strlist_add(chosen, name);
        }
    }
    return known->failed || chosen->failed ? fail_memory(err) : 0;
}
