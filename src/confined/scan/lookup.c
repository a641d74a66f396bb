#include "confined/scan/lookup.h"

#include "lib/base/text.h"

static const struct node *find(const struct node *map, const char *key, size_t len)
{
    size_t low = 0, high = node_is(map, NODE_MAP) ? map->count : 0;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct node *member = &map->children[middle];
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

/* With a SCAN, a step through anything but a map is a fault. */
static const struct node *follow(struct scan *scan, const struct node *node, const char *path)
{
    for (size_t len;; path += len + 1) {
        len = strcspn(path, ".");
        node = find(scan ? node_expect(scan, node, NODE_MAP) : node, path, len);
        if (!path[len])
            return node_is(node, NODE_NULL) ? NULL : node;
    }
}

const struct node *node_get(const struct node *map, const char *path)
{
    return follow(NULL, map, path);
}

const char *node_text(const struct node *map, const char *path)
{
    const struct node *node = node_get(map, path);
    return node ? node->text : "";
}

const struct node *node_any(const struct node *map, const char *keys)
{
    for (size_t len; *keys; keys += len + (keys[len] == ' ')) {
        len = strcspn(keys, " ");
        const struct node *member = find(map, keys, len);
        if (member && member->kind != NODE_NULL)
            return member;
    }
    return NULL;
}

const struct node *node_expect(struct scan *scan, const struct node *node, enum node_kind kind)
{
    static const char *const names[] = { "null", "a single value", "a list", "a map" };
    if (!node || node->kind == NODE_NULL || scan->err.code)
        return NULL;
    if (node->kind != kind)
        scan_reject(scan, node->at, "%s is %s; write it as %s",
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
    if (!node || node->kind == NODE_LIST || node->kind == NODE_NULL)
        return node;
    struct node *list = scan_alloc(scan, 1, sizeof *list);
    if (list)
        *list = (struct node){
            .kind = NODE_LIST, .at = node->at, .key = "", .text = "", .children = node, .count = 1
        };
    return list;
}

bool node_true(struct scan *scan, const struct node *node)
{
    if (!node_expect(scan, node, NODE_TEXT))
        return false;
    if (!word_among(node->text, "true t yes y on 1 false f no n off 0") && node->text[0])
        scan_reject(scan, node->at, "%s must be true or false",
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

static int by_key_then_line(const void *one, const void *other)
{
    const struct node *a = one, *b = other;
    int order = strcmp(a->key, b->key);
    return order ? order : (a->at.line > b->at.line) - (a->at.line < b->at.line);
}

void node_sort_members(struct scan *scan, struct node *members, size_t count)
{
    if (count > 1)
        qsort(members, count, sizeof *members, by_key_then_line);
    for (size_t i = 1; i < count; i++)
        if (text_equal(members[i - 1].key, members[i].key))
            scan_reject(scan, members[i].at,
                        "this key repeats the one on line %u; keep one of them",
                        members[i - 1].at.line);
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
