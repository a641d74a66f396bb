#include "lib/policy/name_filter.h"

#include <fnmatch.h>

static bool is_listed(const struct strlist *patterns, const char *name, int flags)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (fnmatch(patterns->items[i], name, flags) == 0)
            return true;
    return false;
}

/* A server may ignore letter case, so another spelling does not get a name past `ask`. */
static enum rule_action judge(const struct name_filter *filter, const char *name)
{
    if (!is_listed(&filter->allow, name, 0) && !is_listed(&filter->ask, name, 0))
        return ACTION_DENY;
    return is_listed(&filter->ask, name, FNM_CASEFOLD) ? ACTION_ASK : ACTION_ALLOW;
}

enum rule_action name_filters_judge(const struct name_filters *filters, const char *name,
                                    const char **origin)
{
    enum rule_action strictest = ACTION_ALLOW;
    for (size_t i = 0; i < filters->count; i++) {
        enum rule_action action = judge(&filters->items[i], name);
        if (action <= strictest)
            continue;
        strictest = action;
        if (origin)
            *origin = filters->items[i].origin;
    }
    return strictest;
}

int buf_put_name_filters(struct buf *buf, const struct name_filters *filters)
{
    for (size_t i = 0; i < filters->count; i++) {
        buf_put_strlist(buf, &filters->items[i].allow);
        buf_put_strlist(buf, &filters->items[i].ask);
    }
    return buf->failed;
}

int reader_name_filters(struct reader *reader, struct name_filters *filters)
{
    while (reader->left > 0 && !reader->failed) {
        struct name_filter *filter = ARRAY_APPEND(filters->items, filters->count);
        if (!filter)
            return -ENOMEM;
        TRY(reader_strlist(reader, &filter->allow));
        TRY(reader_strlist(reader, &filter->ask));
    }
    return reader_finish(reader);
}
