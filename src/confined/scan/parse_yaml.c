/* YAML, from libyaml's events. Its own loader would do, but for the limits, which have to be
 * checked as the tree grows, and for merge keys. */
#include "confined/scan/lookup.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <sys/param.h>
#include <yaml.h>

/* What a node comes to with every alias written out. */
struct extent {
    size_t nodes, bytes;
};

struct anchor {
    struct node node;
    struct extent extent;
    unsigned height;
};

struct builder {
    struct scan *scan;
    const char *file;
    const char *text;
    yaml_parser_t parser;
    yaml_event_t event;
    struct anchor *anchors;
    size_t anchor_count;
    json_t *anchor_index; /* from a name to its position */
    struct extent total;
    unsigned deepest;
};

struct nodes {
    struct node *items;
    size_t count;
};

static struct node read_node(struct builder *builder, unsigned depth);

static struct place here(const struct builder *builder)
{
    return (struct place){ builder->file, builder->event.start_mark.line + 1 };
}

static void out_of_memory(struct builder *builder)
{
    scan_fail(builder->scan, -ENOMEM, here(builder), "out of memory");
}

/* Slips that cannot be seen, or that come with pasting, and that libyaml does not name. */
static const char *likely_cause(const char *text)
{
    if (strstr(text, "{{"))
        return "; if it is a template, scan what it renders: helm template CHART | cordon scan -";
    if (text_after(text, "```"))
        return "; remove the ``` lines";
    if (strstr(text, "\n\t"))
        return "; indent with spaces, not tabs";
    return strstr(text, "\xc2\xa0") ? "; replace the no-break spaces with plain ones" : "";
}

/* Moves to the next event. False if that is END, or after a fault. */
static bool advance(struct builder *builder, yaml_event_type_t end)
{
    yaml_parser_t *parser = &builder->parser;
    yaml_event_delete(&builder->event);
    if (!builder->scan->err.code && !yaml_parser_parse(parser, &builder->event))
        scan_reject(builder->scan, ((struct place){ builder->file, parser->problem_mark.line + 1 }),
                    "not valid YAML: %s%s", parser->problem ? parser->problem : "out of memory",
                    likely_cause(builder->text));
    return !builder->scan->err.code && builder->event.type != end;
}

static void append(struct builder *builder, struct nodes *list, struct node node)
{
    struct node *slot = ARRAY_APPEND(list->items, list->count);
    if (slot)
        *slot = node;
    else
        out_of_memory(builder);
}

static void adopt(struct builder *builder, struct node *parent, struct nodes *children)
{
    struct node *kept = scan_alloc(builder->scan, children->count, sizeof *kept);
    if (kept && children->count) {
        parent->children = memcpy(kept, children->items, children->count * sizeof *kept);
        parent->count = children->count;
    }
    free(children->items);
}

static void grow(struct builder *builder, struct extent extent, unsigned depth)
{
    builder->total.nodes += extent.nodes;
    builder->total.bytes += extent.bytes;
    builder->deepest = MAX(builder->deepest, depth);
    if (builder->total.nodes > NODE_LIMIT || builder->total.bytes > 2 * SCAN_FILE_LIMIT)
        scan_fail(builder->scan, builder->anchor_count ? -ELOOP : -E2BIG, here(builder),
                  "expands to over %d values or %zu MiB; use fewer nested aliases, or split it up",
                  NODE_LIMIT, 2 * SCAN_FILE_LIMIT / MIB);
    if (depth > NODE_DEPTH_LIMIT)
        scan_fail(builder->scan, -ELOOP, here(builder), "is nested more than %d deep",
                  NODE_DEPTH_LIMIT);
}

/* Adds the members of SOURCE that MAP lacks. Both are sorted, and so is the result. */
static void merge(struct builder *builder, struct node *map, const struct node *source)
{
    if (!node_expect(builder->scan, source, NODE_MAP) || !scan_spend(builder->scan, map->count))
        return;
    struct nodes merged = { 0 };
    size_t own = 0;
    FOR_CHILDREN(member, source) {
        while (own < map->count && strcmp(map->children[own].key, member->key) < 0)
            append(builder, &merged, map->children[own++]);
        if (own == map->count || !text_equal(map->children[own].key, member->key))
            append(builder, &merged, *member);
    }
    while (own < map->count)
        append(builder, &merged, map->children[own++]);
    adopt(builder, map, &merged);
}

static void read_map(struct builder *builder, struct node *map, unsigned depth)
{
    struct nodes members = { 0 };
    struct node sources = { 0 };
    while (advance(builder, YAML_MAPPING_END_EVENT)) {
        bool plain = builder->event.type == YAML_SCALAR_EVENT &&
                     builder->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
        struct node key = read_node(builder, depth + 1);
        if (key.kind > NODE_TEXT)
            scan_reject(builder->scan, key.at, "a key must be a single value%s",
                        likely_cause(builder->text));
        if (!advance(builder, YAML_NO_EVENT))
            break;
        struct node value = read_node(builder, depth + 1);
        value.key = key.text;
        value.at = key.at;
        bool merges = plain && text_equal(key.text, "<<");
        if (merges && sources.key)
            scan_reject(builder->scan, key.at, "<< is repeated; write <<: [*first, *second]");
        if (merges)
            sources = value;
        else
            append(builder, &members, value);
    }
    node_sort_members(builder->scan, members.items, members.count);
    adopt(builder, map, &members);
    FOR_CHILDREN(source, node_as_list(builder->scan, &sources))
        merge(builder, map, source);
}

static void read_list(struct builder *builder, struct node *list, unsigned depth)
{
    struct nodes items = { 0 };
    while (advance(builder, YAML_SEQUENCE_END_EVENT))
        append(builder, &items, read_node(builder, depth + 1));
    adopt(builder, list, &items);
}

static void read_scalar(struct builder *builder, struct node *node, unsigned depth)
{
    const char *text = (const char *)builder->event.data.scalar.value;
    size_t len = builder->event.data.scalar.length;
    grow(builder, (struct extent){ 0, len }, depth);
    if (strlen(text) != len)
        scan_reject(builder->scan, node->at, "a value holds a NUL character");
    if (builder->event.data.scalar.plain_implicit && (!len || word_among(text, "~ null")))
        node->kind = NODE_NULL;
    else
        node->text = scan_copy(builder->scan, text, len);
}

/* An anchor is known only once its node has ended, so no alias can make a cycle. */
static void read_alias(struct builder *builder, struct node *node, unsigned depth)
{
    const char *name = (const char *)builder->event.data.alias.anchor;
    const json_t *position = json_object_get(builder->anchor_index, name);
    if (!position || !builder->anchors) {
        scan_reject(builder->scan, node->at,
                    "an alias must follow the end of its anchor; quote a value that starts with *");
        return;
    }
    const struct anchor *anchor = &builder->anchors[json_integer_value(position)];
    grow(builder, anchor->extent, depth + anchor->height);
    struct place at = node->at;
    *node = anchor->node;
    node->at = at;
}

static void remember(struct builder *builder, const char *name, struct anchor anchor)
{
    json_t *position = json_integer((json_int_t)builder->anchor_count);
    struct anchor *slot = ARRAY_APPEND(builder->anchors, builder->anchor_count);
    if (json_object_set_new(builder->anchor_index, name, position) < 0 || !slot)
        out_of_memory(builder);
    else
        *slot = anchor;
}

/* Sets the node's kind and tag from the event that starts it, and gives its anchor, if any. */
static const char *start_node(struct builder *builder, struct node *node, bool *is_void)
{
    const yaml_event_t *event = &builder->event;
    const yaml_char_t *anchor = NULL, *tag = NULL;
    if (event->type == YAML_SCALAR_EVENT) {
        node->kind = NODE_TEXT;
        anchor = event->data.scalar.anchor;
        tag = event->data.scalar.tag;
    } else if (event->type == YAML_SEQUENCE_START_EVENT) {
        node->kind = NODE_LIST;
        anchor = event->data.sequence_start.anchor;
        tag = event->data.sequence_start.tag;
    } else if (event->type == YAML_MAPPING_START_EVENT) {
        node->kind = NODE_MAP;
        anchor = event->data.mapping_start.anchor;
        tag = event->data.mapping_start.tag;
    }
    node->replaces = tag && word_among((const char *)tag, "!reset !override");
    *is_void = tag && word_among((const char *)tag, "!reset " YAML_NULL_TAG);
    if (tag && text_equal((const char *)tag, "tag:yaml.org,2002:binary"))
        scan_reject(builder->scan, node->at, "!!binary could hide a setting; write the text out");
    return anchor ? scan_format(builder->scan, "%s", anchor) : NULL;
}

static struct node read_node(struct builder *builder, unsigned depth)
{
    static void (*const readers[])(struct builder *, struct node *, unsigned) = {
        [NODE_NULL] = read_alias,
        [NODE_TEXT] = read_scalar,
        [NODE_LIST] = read_list,
        [NODE_MAP] = read_map,
    };
    struct node node = { .at = here(builder), .key = "", .text = "" };
    struct extent before = builder->total;
    unsigned deepest = builder->deepest;
    builder->deepest = depth;
    grow(builder, (struct extent){ 1, 0 }, depth);
    bool is_void = false;
    const char *anchor = start_node(builder, &node, &is_void);
    readers[node.kind](builder, &node, depth);
    if (is_void)
        node = (struct node){ .at = node.at, .key = "", .text = "", .replaces = node.replaces };
    struct extent extent = { builder->total.nodes - before.nodes,
                             builder->total.bytes - before.bytes };
    if (anchor)
        remember(builder, anchor, (struct anchor){ node, extent, builder->deepest - depth });
    builder->deepest = MAX(builder->deepest, deepest);
    return node;
}

const struct node *parse_yaml(struct scan *scan, const char *file, const char *text)
{
    AUTO_JSON *index = json_object();
    struct builder builder = { .scan = scan, .file = file, .text = text, .anchor_index = index };
    struct node *stream = scan_alloc(scan, 1, sizeof *stream);
    if (!stream || !index || !yaml_parser_initialize(&builder.parser)) {
        out_of_memory(&builder);
        return NULL;
    }
    *stream = (struct node){ .kind = NODE_LIST, .at = { file, 1 }, .key = "", .text = "" };
    yaml_parser_set_input_string(&builder.parser, (const unsigned char *)text, strlen(text));
    struct nodes documents = { 0 };
    while (advance(&builder, YAML_STREAM_END_EVENT))
        if (builder.event.type == YAML_DOCUMENT_START_EVENT && advance(&builder, YAML_NO_EVENT))
            append(&builder, &documents, read_node(&builder, 0));
    adopt(&builder, stream, &documents);
    yaml_event_delete(&builder.event);
    yaml_parser_delete(&builder.parser);
    free(builder.anchors);
    return scan->err.code ? NULL : stream;
}
