/* Merges a map by its table of keys, and reads the kinds of value that several keys share. */
#include "lib/base/path.h"
#include "lib/base/units.h"
#include "lib/policy/merge_internal.h"

#include <ctype.h>

static bool is_known_to_source(const struct merge *merge, const struct key *key)
{
    return !(key->needs & ~MAY_CONFIGURE_HOST & ~merge->source->rights);
}

static int refuse_unknown(struct merge *merge, const struct node *entry, const struct key *keys)
{
    struct suggestion suggestion = { .typed = entry->key };
    AUTO_BUF struct buf known = { 0 };
    for (const struct key *key = keys; key->name; key++) {
        if (is_known_to_source(merge, key)) {
            suggestion_consider(&suggestion, key->name);
            buf_printf(&known, "%s%s", known.len ? ", " : "", key->name);
        }
    }
    const char *in = merge->place[0] ? " in " : "";
    if (suggestion.best)
        return fail_at(entry, merge->err, "unknown key '%.80s'%s%s; did you mean '%s'?", entry->key,
                       in, merge->place, suggestion.best);
    return fail_at(entry, merge->err, "unknown key '%.80s'%s%s; the keys here are %s", entry->key,
                   in, merge->place, buf_text(&known));
}

static int expect_map(struct merge *merge, const struct node *node)
{
    if (node->kind == NODE_MAP || node_is_empty(node))
        return 0;
    return fail_at(node, merge->err,
                   "%s must be a map: write KEY: VALUE, with a space after the colon",
                   merge->place[0] ? merge->place : "a policy");
}

static char *place_of(const struct merge *merge, const char *key)
{
    return text_format("%s%s%s", merge->place, merge->place[0] && key[0] ? "." : "", key);
}

static int merge_key(const struct merge *outer, const struct node *entry, const struct key *key,
                     void *fields)
{
    AUTO_FREE char *place = place_of(outer, key->name);
    if (!place)
        return fail_memory(outer->err);
    struct merge merge = *outer;
    merge.place = place;
    if (key->needs & ~merge.source->rights)
        return fail_at(entry, merge.err,
                       "a project's .cordon.yaml may not set %s, by itself or through a profile; "
                       "put it in your own policy.yaml or a --policy file",
                       place);
    void *field = (char *)fields + key->offset;
    if (key->keys)
        return merge_keys(&merge, entry, key->keys, fields);
    if (key->each)
        return read_list(&merge, entry, key->each, field);
    if (key->text)
        return read_text(&merge, entry, key->text, field);
    if (key->entries)
        return merge_entries(&merge, entry, key->entries, field);
    return key->read(&merge, entry, field);
}

int merge_keys(struct merge *merge, const struct node *map, const struct key *keys, void *fields)
{
    TRY(expect_map(merge, map));
    for (size_t i = 0; i < map->count; i++) {
        const struct node *entry = &map->items[i];
        const struct key *key = keys;
        while (key->name && !(text_equal(key->name, entry->key) && is_known_to_source(merge, key)))
            key++;
        if (!key->name)
            return refuse_unknown(merge, entry, keys);
        if (!node_is_empty(entry))
            TRY(merge_key(merge, entry, key, fields));
        else if (key->restricts)
            return fail_at(entry, merge->err, "%s is empty; fill it in, or remove it to allow all",
                           key->name);
    }
    return 0;
}

int merge_entries(struct merge *merge, const struct node *map, value_reader *each, void *field)
{
    TRY(expect_map(merge, map));
    for (size_t i = 0; i < map->count; i++) {
        AUTO_FREE char *place = place_of(merge, map->items[i].key);
        if (!place)
            return fail_memory(merge->err);
        struct merge inner = *merge;
        inner.place = place;
        TRY(each(&inner, &map->items[i], field));
    }
    return 0;
}

int merge_set_origin(struct merge *merge, const struct node *node, const char *suffix)
{
    /* A stored policy lists its original origins itself. */
    if (merge->has_own_origin || (merge->source->rights & MAY_NAME_ORIGINS))
        return 0;
    AUTO_FREE char *place = place_of(merge, suffix);
    AUTO_FREE char *origin = node_origin(node);
    return place && origin ? policy_set_origin(merge->policy, place, origin, merge->err)
                           : fail_memory(merge->err);
}

int expect_text(struct merge *merge, const struct node *node)
{
    if (node->text)
        return 0;
    return fail_at(node, merge->err, "%s takes a single value here, not a %s", merge->place,
                   node->kind == NODE_LIST ? "list" : "map (put quotes around text with a colon)");
}

static int normalise(struct merge *merge, const struct node *node, text_reader *each,
                     struct buf *out)
{
    TRY(expect_text(merge, node));
    if (each(merge, node->text, out) >= 0)
        return out->failed ? fail_memory(merge->err) : 0;
    return out->failed ? fail_memory(merge->err) : node_prefix_error(node, merge->err);
}

int check_key(struct merge *merge, const struct node *entry, text_reader *each)
{
    AUTO_BUF struct buf unused = { 0 };
    return each(merge, entry->key, &unused) < 0 ? node_prefix_error(entry, merge->err) : 0;
}

int read_pair(struct merge *merge, const struct node *entry, text_reader *key, struct strmap *map)
{
    TRY(check_key(merge, entry, key));
    TRY(expect_text(merge, entry));
    if (strmap_set(map, entry->key, entry->text) < 0)
        return fail_memory(merge->err);
    return merge_set_origin(merge, entry, "");
}

int read_text(struct merge *merge, const struct node *node, text_reader *each, char **field)
{
    AUTO_BUF struct buf text = { 0 };
    TRY(normalise(merge, node, each, &text));
    free(*field);
    *field = strdup(buf_text(&text));
    return *field ? 0 : fail_memory(merge->err);
}

/* Among gitignore patterns the last match wins, so if there are exceptions, a repeat has an
 * effect. */
static bool order_matters(const struct strlist *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i][0] == '!')
            return true;
    return false;
}

/* Moves TEXT to the end of the list. The items after it move up by one, and so do their origins. */
static int move_to_end(struct merge *merge, struct strlist *list, const char *text)
{
    for (size_t i = 0; i + 1 < list->count; i++) {
        if (!text_equal(list->items[i], text))
            continue;
        char *moved = list->items[i];
        list->items[i] = list->items[i + 1];
        list->items[i + 1] = moved;
        AUTO_FREE char *place = text_format("%s.%zu", merge->place, i);
        json_t *origin = json_string(policy_origin(merge->policy, "%s.%zu", merge->place, i + 1));
        if (json_object_set_new(merge->policy->origins, place, origin) < 0)
            return fail_memory(merge->err);
    }
    return 0;
}

static int add_item(struct merge *merge, const struct node *item, const char *text,
                    struct strlist *list)
{
    if (!strlist_has(list, text))
        TRY(strlist_add(list, text) < 0 ? fail_memory(merge->err) : 0);
    else if (order_matters(list))
        TRY(move_to_end(merge, list, text));
    else
        return 0;
    char index[24];
    snprintf(index, sizeof index, "%zu", list->count - 1);
    return merge_set_origin(merge, item, index);
}

/* A single value stands for a list of one. */
int read_list(struct merge *merge, const struct node *node, text_reader *each, struct strlist *list)
{
    if (node->kind == NODE_MAP)
        return fail_at(node, merge->err, "%s must be a list, as in [a, b]", merge->place);
    for (size_t i = 0; i < (node->text ? 1 : node->count); i++) {
        const struct node *item = node->text ? node : &node->items[i];
        AUTO_BUF struct buf text = { 0 };
        if (item->text && !item->text[0])
            return fail_at(item, merge->err, "%s has an empty item; remove it", merge->place);
        TRY(normalise(merge, item, each, &text));
        TRY(add_item(merge, item, buf_text(&text), list));
    }
    return 0;
}

int read_command(struct merge *merge, const struct node *node, void *field)
{
    if (node->kind == NODE_MAP || (node->text && strchr(node->text, ' ')))
        return fail_at(node, merge->err, "%s is a list of words, as in [make, test]", merge->place);
    strlist_free(field);
    for (size_t i = 0; i < (node->text ? 1 : node->count); i++) {
        const struct node *word = node->text ? node : &node->items[i];
        TRY(expect_text(merge, word));
        if (i == 0 && !word->text[0])
            return fail_at(word, merge->err, "%s must start with a program", merge->place);
        if (strlist_add(field, word->text) < 0)
            return fail_memory(merge->err);
    }
    return merge_set_origin(merge, node, "");
}

int read_choice(struct merge *merge, const struct node *node, const char *const *names)
{
    TRY(expect_text(merge, node));
    struct suggestion suggestion = { .typed = node->text };
    AUTO_BUF struct buf known = { 0 };
    for (int i = 0; names[i]; i++) {
        if (strcasecmp(names[i], node->text) == 0)
            return i;
        suggestion_consider(&suggestion, names[i]);
        buf_printf(&known, "%s%s", i == 0 ? "" : names[i + 1] ? ", " : " or ", names[i]);
    }
    if (suggestion.best)
        return fail_at(node, merge->err, "%s cannot be '%.80s'; did you mean '%s'?", merge->place,
                       node->text, suggestion.best);
    return fail_at(node, merge->err, "%s cannot be '%.80s'; write %s", merge->place, node->text,
                   buf_text(&known));
}

int read_flag(struct merge *merge, const struct node *node, void *field)
{
    static const char *const names[] = { "false", "true", "no", "yes", "off", "on", NULL };
    int choice = read_choice(merge, node, names);
    TRY(choice);
    *(bool *)field = choice % 2;
    return 0;
}

int read_port(struct merge *merge, const struct node *node, void *field)
{
    TRY(expect_text(merge, node));
    if (parse_port(node->text, field) < 0)
        return fail_at(node, merge->err, "'%.80s' is not a port; write a number from 1 to 65535",
                       node->text);
    return 0;
}

int as_written(struct merge *merge, const char *text, struct buf *out)
{
    return buf_add_text(out, text);
}

void path_add_segments(struct buf *out, const char *path)
{
    for (size_t len; *path; path += len + (path[len] == '/')) {
        len = strcspn(path, "/");
        if (len > 1 || (len == 1 && path[0] != '.'))
            buf_printf(out, "/%.*s", (int)len, path);
    }
}

int as_host_path(struct merge *merge, const char *text, struct buf *out)
{
    const char *in_home = path_within(text, "~");
    const char *start = text[0] == '/' ? "" : in_home ? merge->source->home : merge->source->folder;
    if (!start || !text[0] || (!in_home && (text[0] == '~' || text[0] == '$')))
        return fail(merge->err, -EINVAL,
                    "cannot tell where '%.200s' is; write an absolute path, or one from ~/", text);
    path_add_segments(out, start);
    path_add_segments(out, in_home ? in_home : text);
    return out->len ? out->failed : buf_add_text(out, "/");
}

int as_variable(struct merge *merge, const char *text, struct buf *out)
{
    size_t len = 0;
    while (isgraph((unsigned char)text[len]) && !strchr("=$*", text[len]))
        len++;
    /* The message omits the rest of the text, which may be a secret that was pasted by mistake. */
    if (len == 0 || text[len])
        return fail(merge->err, -EINVAL,
                    "'%.*s%s' is not the name of a variable; write one such as CI or API_KEY",
                    (int)len + (text[len] != '\0'), text, text[len] ? "..." : "");
    return buf_add_text(out, text);
}

int as_name(struct merge *merge, const char *text, struct buf *out)
{
    size_t len = 0;
    while (isalnum((unsigned char)text[len]) || text[len] == '_' ||
           (len > 0 && (text[len] == '-' || text[len] == '.')))
        len++;
    if (len == 0 || text[len] || len > NAME_LENGTH_MAX)
        return fail(
            merge->err, -EINVAL,
            "%s takes a name, not a path or a value: up to %d letters, digits, '-', '_' and '.'",
            merge->place, NAME_LENGTH_MAX);
    return buf_add_text(out, text);
}
