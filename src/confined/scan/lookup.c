#include "confined/scan/lookup.h"

#include "lib/base/text.h"

static const struct node *find(const struct node *map, const char *key, size_t len)
{
    size_t low = 0, high = node_is(map, NODE_MAP) ? map->count : 0;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct node *member = &map->items[middle];
        int order = strncmp(member->key, key, len);
        if (order == 0 && !member->key[len])
            return member;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

const struct node *node_member(const struct node *map, const char *key)
{
    return find(map, key, strlen(key));
}

/* If SCAN is not NULL, a step through anything but a map is an error. */
static const struct node *follow(struct scan *scan, const struct node *node, const char *path)
{
    for (size_t len;; path += len + 1) {
        len = strcspn(path, ".");
        node = find(scan ? node_expect(scan, node, NODE_MAP) : node, path, len);
        if (!path[len])
            return node_is(node, NODE_EMPTY) ? NULL : node;
    }
}

const struct node *node_at(const struct node *map, const char *path)
{
    return follow(NULL, map, path);
}

const char *node_text(const struct node *map, const char *path)
{
    const struct node *node = node_at(map, path);
    return node ? node->text : "";
}

const struct node *node_any(const struct node *map, const char *keys)
{
    for (size_t len; *keys; keys += len + (keys[len] == ' ')) {
        len = strcspn(keys, " ");
        const struct node *member = find(map, keys, len);
        if (member && member->kind != NODE_EMPTY)
            return member;
    }
    return NULL;
}

const struct node *node_expect(struct scan *scan, const struct node *node, enum node_kind kind)
{
    static const char *const names[] = { "null", "a single value", "a list", "a map" };
    if (!node || node->kind == NODE_EMPTY || scan->err.code)
        return NULL;
    if (node->kind != kind)
        scan_reject(scan, node_place(node), "%s is %s; write it as %s",
                    node->key[0] ? node->key : "this entry", names[node->kind], names[kind]);
    return scan_spend(scan, 1 + strlen(node->text) / 16) ? node : NULL;
}

const struct node *node_field(struct scan *scan, const struct node *map, const char *path,
                              enum node_kind kind)
{
    return node_expect(scan, follow(scan, map, path), kind);
}

const struct node *node_as_list(struct scan *scan, const struct node *node)
{
    if (!node || node->kind == NODE_LIST || node->kind == NODE_EMPTY)
        return node;
    struct node *list = scan_alloc(scan, 1, sizeof *list);
    if (list)
        *list =
            (struct node){ NODE_LIST, "", "", (struct node *)node, 1, node->source, node->line };
    return list;
}

bool node_true(struct scan *scan, const struct node *node)
{
    if (!node_expect(scan, node, NODE_TEXT))
        return false;
    if (!word_among(node->text, "true t yes y on 1 false f no n off 0") && node->text[0])
        scan_reject(scan, node_place(node), "%s must be true or false",
                    node->key[0] ? node->key : "this value");
    return word_among(node->text, "true t yes y on 1");
}

struct node node_with_text(const struct node *node, const char *text)
{
    struct node copy = *node;
    copy.kind = NODE_TEXT;
    copy.text = text;
    copy.count = 0;
    return copy;
}

bool node_charge(struct scan *scan, const struct node *node)
{
    FOR_CHILDREN(child, node)
        if (!node_charge(scan, child))
            return false;
    return scan_spend(scan, node ? 1 + (strlen(node->key) + strlen(node->text)) / 16 : 1);
}

static int by_key(const void *one, const void *other)
{
    return strcmp(((const struct node *)one)->key, ((const struct node *)other)->key);
}

struct node node_import(struct scan *scan, const struct node *parsed)
{
    struct node node = *parsed;
    node.key = parsed->key ? scan_copy(scan, parsed->key, strlen(parsed->key)) : "";
    node.text = node.kind == NODE_TEXT ? scan_copy(scan, parsed->text, strlen(parsed->text)) : "";
    node.items = parsed->count ? scan_alloc(scan, parsed->count, sizeof node) : NULL;
    for (node.count = 0; node.items && node.count < parsed->count; node.count++)
        node.items[node.count] = node_import(scan, &parsed->items[node.count]);
    if (node.items && node.kind == NODE_MAP)
        qsort(node.items, node.count, sizeof node, by_key);
    return node;
}

bool word_among(const char *word, const char *words)
{
    for (size_t len; *words; words += len + (words[len] == ' ')) {
        len = strcspn(words, " ");
        if (strncasecmp(word, words, len) == 0 && !word[len])
            return true;
    }
    return false;
}
