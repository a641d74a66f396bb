#include "lib/policy/patterns.h"

#include "lib/base/error.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fnmatch.h>
#include <limits.h>

void patterns_free(struct patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        strlist_free(&patterns->items[i].parts);
    free(patterns->items);
    *patterns = (struct patterns){ 0 };
}

static void trim_line(char *line)
{
    size_t len = strlen(line), kept = 0;
    if (len > 0 && line[len - 1] == '\r')
        len--;
    for (size_t i = 0; i < len; i++) {
        if (line[i] == '\\' && i + 1 < len)
            kept = ++i + 1;
        else if (line[i] != ' ')
            kept = i + 1;
    }
    line[kept] = '\0';
}

static bool is_any_depth(const char *part)
{
    return part[0] == '*' && part[1] == '*' && !part[strspn(part, "*")];
}

static int add_pattern(struct patterns *patterns, char *line)
{
    bool negated = line[0] == '!';
    line += negated;
    if (!line[strspn(line, "/")])
        return 0;
    struct pattern *pattern = ARRAY_APPEND(patterns->items, patterns->count);
    if (!pattern)
        return -ENOMEM;
    pattern->negated = negated;
    pattern->folders_only = text_ends_with(line, "/");
    line[strlen(line) - pattern->folders_only] = '\0';
    pattern->anchored = strchr(line, '/');
    const char *last = "";
    for (char *rest = line + (line[0] == '/'); rest;)
        strlist_add(&pattern->parts, last = strsep(&rest, "/"));
    /* A final "**" matches everything in the folder, but not the folder itself. */
    if (pattern->anchored && is_any_depth(last))
        strlist_add(&pattern->parts, "*");
    return pattern->parts.failed;
}

int patterns_parse(struct patterns *patterns, const char *text)
{
    AUTO_FREE char *copy = strdup(text_without_mark(text));
    if (!copy)
        return -ENOMEM;
    for (char *rest = copy; rest;) {
        char *line = strsep(&rest, "\n");
        trim_line(line);
        if (line[0] != '#')
            TRY(add_pattern(patterns, line));
    }
    return 0;
}

static bool first_name_matches(const char *part, const char *path)
{
    char name[NAME_MAX + 1];
    size_t len = strcspn(path, "/");
    if (len > NAME_MAX)
        return false;
    memcpy(name, path, len);
    name[len] = '\0';
    return fnmatch(part, name, 0) == 0;
}

static const char *after_first_name(const char *path)
{
    path += strcspn(path, "/");
    return path + (path[0] == '/');
}

/* Backtracks only to the latest "**", so the time is at worst parts times names. */
static bool parts_match(char *const *parts, size_t count, const char *path)
{
    size_t at = 0, retry_at = 0;
    const char *retry_path = NULL;
    while (path[0]) {
        if (at < count && is_any_depth(parts[at])) {
            retry_at = ++at;
            retry_path = path;
        } else if (at < count && first_name_matches(parts[at], path)) {
            at++;
            path = after_first_name(path);
        } else if (retry_path) {
            at = retry_at;
            path = retry_path = after_first_name(retry_path);
        } else {
            return false;
        }
    }
    while (at < count && is_any_depth(parts[at]))
        at++;
    return at == count;
}

enum pattern_verdict patterns_test(const struct patterns *patterns, const char *path,
                                   bool is_folder)
{
    const char *name = path_name(path);
    for (size_t i = patterns->count; i-- > 0;) {
        const struct pattern *pattern = &patterns->items[i];
        if (pattern->folders_only && !is_folder)
            continue;
        if (pattern->anchored ? parts_match(pattern->parts.items, pattern->parts.count, path)
                              : fnmatch(pattern->parts.items[0], name, 0) == 0)
            return pattern->negated ? PATTERN_NEGATED : PATTERN_MATCHED;
    }
    return PATTERN_NO_MATCH;
}

bool patterns_reach_into(const struct patterns *patterns, const char *folder)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const struct strlist *parts = &patterns->items[i].parts;
        for (size_t count = 1; count < parts->count; count++)
            if (is_any_depth(parts->items[0]) || parts_match(parts->items, count, folder))
                return true;
    }
    return false;
}

bool patterns_name_within(const struct patterns *patterns, const char *folder)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const struct strlist *parts = &patterns->items[i].parts;
        for (size_t count = 1; count < parts->count && !patterns->items[i].negated; count++)
            if (!is_any_depth(parts->items[0]) && parts_match(parts->items, count, folder))
                return true;
    }
    return false;
}

bool patterns_cover(const struct patterns *patterns, const char *folder)
{
    for (size_t i = patterns->count; i-- > 0 && !patterns->items[i].negated;) {
        const struct strlist *parts = &patterns->items[i].parts;
        size_t count = parts->count - 1;
        if (patterns->items[i].folders_only || !text_equal(parts->items[count], "*"))
            continue;
        if (count == 0 ||
            parts_match(parts->items, count - is_any_depth(parts->items[count - 1]), folder))
            return true;
    }
    return false;
}

static void put_pattern(const struct pattern *pattern, size_t first, struct buf *out)
{
    buf_add_text(out, pattern->negated ? "!" : "");
    for (size_t i = first; i < pattern->parts.count; i++)
        buf_printf(out, "%s%s", pattern->anchored ? "/" : "", pattern->parts.items[i]);
    buf_add_text(out, pattern->folders_only ? "/\n" : "\n");
}

int patterns_rebase(const char *text, const char *folder, struct buf *out)
{
    AUTO(patterns_free) struct patterns patterns = { 0 };
    TRY(patterns_parse(&patterns, text));
    for (size_t i = 0; i < patterns.count; i++) {
        const struct pattern *pattern = &patterns.items[i];
        char *const *parts = pattern->parts.items;
        /* FOLDER may match the pattern's first parts, or end inside a "**". */
        for (size_t first = 0; first < pattern->parts.count; first++)
            if (!pattern->anchored || parts_match(parts, first, folder) ||
                (is_any_depth(parts[first]) && parts_match(parts, first + 1, folder)))
                put_pattern(pattern, first, out);
    }
    return out->failed;
}

bool scope_ignores(const struct ignore_scope *scope, const char *path, bool is_folder)
{
    for (; scope; scope = scope->outer) {
        enum pattern_verdict verdict =
            patterns_test(&scope->patterns, path + scope->prefix, is_folder);
        if (verdict != PATTERN_NO_MATCH)
            return verdict == PATTERN_MATCHED;
    }
    return false;
}

static bool has_negation(const struct patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (patterns->items[i].negated)
            return true;
    return false;
}

bool scope_covers(const struct ignore_scope *scope, const char *folder)
{
    for (; scope; scope = scope->outer) {
        if (patterns_cover(&scope->patterns, folder + scope->prefix))
            return true;
        if (has_negation(&scope->patterns))
            return false;
    }
    return false;
}
