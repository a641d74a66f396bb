/* Builds the tree from libyaml's events. Its own loader cannot apply limits while the tree grows.
 */
#include "lib/policy/node_yaml.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

#include <sys/param.h>
#include <yaml.h>

#define MERGE_KEY "<<"
#define QUOTE_HINT "put quotes around a value that starts with *, !, &, @ or %"

struct reading {
    struct yaml_options options;
    const char *text;
    size_t len;
    struct error *err;
    yaml_parser_t parser;
    yaml_event_t event;
    struct node here;     /* the file and line of the current event */
    struct node anchors;  /* a list with a copy of each anchored node */
    json_t *anchor_index; /* from a name to [position in that list, nodes counted to read it] */
    size_t nodes, text_bytes;
};

#define fail_here(reading, ...) fail_at(&(reading)->here, (reading)->err, __VA_ARGS__)

static void reading_free(struct reading *reading)
{
    yaml_event_delete(&reading->event);
    yaml_parser_delete(&reading->parser);
    node_free(&reading->anchors);
    json_decref(reading->anchor_index);
}

/* Looks on the line of a syntax error, and the line before, for what editors and web pages add. */
static const char *find_paste_mistake(const struct reading *reading, unsigned error_line)
{
    static const char *const mistakes[][2] = {
        { "\t", "YAML does not allow a tab here; indent with spaces" },
        { "\xc2\xa0", "there is a no-break space here or just above; retype the spaces" },
        { "```", "a Markdown fence was pasted too; remove it" },
        { "// ", "a comment starts with #, not //" },
    };
    const char *found = NULL;
    unsigned line = 1;
    for (size_t i = 0; i < reading->len && line <= error_line; line += reading->text[i++] == '\n')
        for (size_t m = 0; m < COUNT(mistakes) && line + 1 >= error_line; m++)
            if (text_after(reading->text + i, mistakes[m][0]))
                found = mistakes[m][1];
    return found;
}

static unsigned line_at(const struct reading *reading, size_t offset)
{
    unsigned line = 1;
    for (size_t i = 0; i < offset && i + 1 < reading->len; i++)
        line += reading->text[i] == '\n';
    return line;
}

static int explain_syntax(struct reading *reading)
{
    const yaml_parser_t *parser = &reading->parser;
    unsigned *line = &reading->here.line;
    if (parser->error == YAML_MEMORY_ERROR)
        return fail_memory(reading->err);
    if (parser->error == YAML_READER_ERROR) {
        *line = line_at(reading, parser->problem_offset);
        return fail_here(reading, "%s; save the file as UTF-8 text", parser->problem);
    }
    *line = (unsigned)parser->problem_mark.line + 1;
    if (reading->options.is_foreign)
        return fail_here(reading, "not valid YAML: %s%s", parser->problem, reading->options.hint);
    const char *context = parser->context ?: "", *mistake = find_paste_mistake(reading, *line);
    if (mistake)
        return fail_here(reading, "%s", mistake);
    if (strstr(context, "alias") || strstr(context, "next token"))
        return fail_here(reading, "this is not valid YAML; %s", QUOTE_HINT);
    /* libyaml notices an unclosed quote or bracket far from where it was opened. */
    if (strstr(context, "flow") || strstr(context, "quoted") || strstr(context, "simple key"))
        *line = MIN((unsigned)parser->context_mark.line + 1, line_at(reading, SIZE_MAX));
    return fail_here(reading,
                     "this is not valid YAML (%s%s%s); check the indentation, colons, quotes and "
                     "brackets",
                     parser->problem, context[0] ? " " : "", context);
}

static int advance(struct reading *reading)
{
    yaml_event_delete(&reading->event);
    if (!yaml_parser_parse(&reading->parser, &reading->event))
        return explain_syntax(reading);
    reading->here.line = (unsigned)reading->event.start_mark.line + 1;
    return 0;
}

static int over_limit(struct reading *reading, int foreign_code)
{
    return reading->err->code = reading->options.is_foreign ? foreign_code : -EINVAL;
}

/* Copies count against the limits too, so that a few aliases cannot expand to a huge tree. */
static int count_node(struct reading *reading, int depth)
{
    const struct yaml_options *options = &reading->options;
    if (depth > options->depth_max) {
        fail_here(reading, "this is nested more than %d deep; flatten it", options->depth_max);
        return over_limit(reading, -ELOOP);
    }
    if (++reading->nodes <= options->nodes_max && reading->text_bytes <= options->text_max)
        return 0;
    fail_here(reading,
              "with its aliases written out, the file is too large: it expands to over %zu values "
              "or %zu MiB; shorten it",
              options->nodes_max, options->text_max / MIB);
    return over_limit(reading, reading->anchors.count ? -ELOOP : -E2BIG);
}

static int copy(struct reading *reading, const struct node *from, struct node *to, int depth);

static int append_copy(struct reading *reading, const struct node *item, struct node *parent,
                       int depth)
{
    struct node *added = node_add(parent, item->key, NULL);
    if (added && reading->options.is_foreign)
        added->line = item->line;
    reading->text_bytes += strlen(item->key ?: "");
    return copy(reading, item, added, depth + 1);
}

static int copy(struct reading *reading, const struct node *from, struct node *to, int depth)
{
    if (!to || (from->text && !(to->text = strdup(from->text))))
        return fail_memory(reading->err);
    reading->text_bytes += strlen(from->text ?: "");
    TRY(count_node(reading, depth));
    for (size_t i = 0; i < from->count; i++)
        TRY(append_copy(reading, &from->items[i], to, depth));
    to->kind = from->kind;
    to->replaces = from->replaces;
    return 0;
}

/* An anchor is known only after its node has ended, so no alias can make a cycle. */
static int read_alias(struct reading *reading, struct node *node, int depth)
{
    const char *name = (const char *)reading->event.data.alias.anchor;
    int position, counted;
    if (json_unpack(json_object_get(reading->anchor_index, name), "[ii]", &position, &counted) < 0)
        return reading->options.is_foreign
                   ? fail_here(reading, "an alias must follow the end of its anchor; quote a value "
                                        "that starts with *")
                   : fail_here(reading, "no anchor is named '%s'; %s", name, QUOTE_HINT);
    /* Another tool may expand the anchor's merge keys again at each alias, so those count again. */
    size_t least = reading->nodes + (reading->options.is_foreign ? (size_t)counted : 0);
    TRY(copy(reading, &reading->anchors.items[position], node, depth));
    reading->nodes = MAX(reading->nodes, least);
    return 0;
}

static int read_scalar(struct reading *reading, struct node *node)
{
    const char *text = (const char *)reading->event.data.scalar.value;
    if (strlen(text) != reading->event.data.scalar.length)
        return fail_here(reading, "a value holds a NUL character; remove it");
    bool is_null = !text[0] || text_equal(text, "~") || strcasecmp(text, "null") == 0;
    node->kind = is_null && reading->event.data.scalar.plain_implicit ? NODE_EMPTY : NODE_TEXT;
    node->text = strdup(text);
    reading->text_bytes += strlen(text);
    return node->text ? 0 : fail_memory(reading->err);
}

static int read_node(struct reading *reading, struct node *node, int depth);

static int read_item(struct reading *reading, struct node *parent, const char *key, unsigned line,
                     int depth)
{
    struct node *item = node_add(parent, key, NULL);
    if (!item)
        return fail_memory(reading->err);
    item->line = line;
    return read_node(reading, item, depth);
}

static int read_list(struct reading *reading, struct node *list, int depth)
{
    list->kind = NODE_LIST;
    for (;;) {
        TRY(advance(reading));
        if (reading->event.type == YAML_SEQUENCE_END_EVENT)
            return 0;
        TRY(read_item(reading, list, NULL, reading->here.line, depth + 1));
    }
}

/* A map that is being read. */
struct open_map {
    struct node *node;
    json_t *lines;      /* from each key to its line; searching the items would take too long */
    struct node merged; /* its one item is the value of the merge key, if there is one */
};

/* The entry takes the line of its key. */
static int read_entry(struct reading *reading, struct open_map *map, int depth)
{
    bool is_foreign = reading->options.is_foreign;
    bool is_plain = reading->event.type == YAML_SCALAR_EVENT &&
                    reading->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    AUTO_NODE struct node key = reading->here;
    TRY(read_node(reading, &key, depth));
    if (!key.text)
        return fail_at(&key, reading->err, "a key must be a plain word%s", reading->options.hint);
    int earlier = (int)json_int_at(map->lines, key.text);
    if (earlier && is_foreign)
        return fail_at(&key, reading->err, "this key repeats the one on line %d; keep one of them",
                       earlier);
    if (earlier)
        return fail_at(&key, reading->err,
                       "the key '%.80s' is repeated (first on line %d); join the two or remove one",
                       key.text, earlier);
    if (json_object_set_new(map->lines, key.text, json_integer(key.line)) < 0)
        return fail_memory(reading->err);
    TRY(advance(reading));
    bool merges = text_equal(key.text, MERGE_KEY) && (is_plain || !is_foreign);
    return read_item(reading, merges ? &map->merged : map->node, key.text, key.line, depth);
}

/* "<<: *anchor" supplies the keys that the map lacks. */
static int merge(struct reading *reading, struct open_map *map, const struct node *from, int depth)
{
    if (from->kind != NODE_MAP && !(from->kind == NODE_EMPTY && reading->options.is_foreign))
        return fail_at(from, reading->err, "<< takes one map, as in <<: *defaults");
    for (size_t i = 0; i < from->count; i++) {
        const struct node *item = &from->items[i];
        if (json_object_get(map->lines, item->key))
            continue;
        if (json_object_set_new(map->lines, item->key, json_null()) < 0)
            return fail_memory(reading->err);
        TRY(append_copy(reading, item, map->node, depth));
    }
    return 0;
}

static void open_map_free(struct open_map *map)
{
    json_decref(map->lines);
    node_free(&map->merged);
}

static int read_map(struct reading *reading, struct node *node, int depth)
{
    AUTO(open_map_free) struct open_map map = { node, json_object(), reading->here };
    node->kind = NODE_MAP;
    TRY(advance(reading));
    while (reading->event.type != YAML_MAPPING_END_EVENT) {
        TRY(read_entry(reading, &map, depth + 1));
        TRY(advance(reading));
    }
    const struct node *sources = &map.merged;
    if (reading->options.is_foreign && sources->count && sources->items[0].kind == NODE_LIST)
        sources = &sources->items[0];
    for (size_t i = 0; i < sources->count; i++)
        TRY(merge(reading, &map, &sources->items[i], depth));
    return 0;
}

/* Gives 1 if the tag makes the node empty, whatever follows it. */
static int read_tag(struct reading *reading, const char *tag, struct node *node)
{
    if (!tag || text_equal(tag, YAML_STR_TAG) || text_equal(tag, YAML_INT_TAG))
        return 0;
    if (!reading->options.is_foreign)
        return fail_here(reading, "tags are not read; %s", QUOTE_HINT);
    if (text_equal(tag, "tag:yaml.org,2002:binary"))
        return fail_here(reading, "!!binary could hide a setting; write the text out");
    bool resets = strcasecmp(tag, "!reset") == 0;
    node->replaces = resets || strcasecmp(tag, "!override") == 0;
    return resets || strcasecmp(tag, YAML_NULL_TAG) == 0;
}

static int read_node(struct reading *reading, struct node *node, int depth)
{
    const yaml_event_t *event = &reading->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reading, node, depth);
    size_t before = reading->nodes;
    TRY(count_node(reading, depth));
    /* The events of scalars, lists and maps all start with an anchor and a tag. */
    int is_empty = read_tag(reading, (const char *)event->data.scalar.tag, node);
    TRY(is_empty);
    AUTO_FREE char *anchor = strdup((const char *)event->data.scalar.anchor ?: "");
    AUTO_NODE struct node dropped = reading->here;
    struct node *value = is_empty ? &dropped : node;
    if (!anchor || (is_empty && !(node->text = strdup(""))))
        return fail_memory(reading->err);
    node->kind = NODE_EMPTY;
    TRY(event->type == YAML_SCALAR_EVENT           ? read_scalar(reading, value)
        : event->type == YAML_SEQUENCE_START_EVENT ? read_list(reading, value, depth)
                                                   : read_map(reading, value, depth));
    if (!anchor[0])
        return 0;
    json_t *entry = json_pack("[ii]", (int)reading->anchors.count, (int)(reading->nodes - before));
    if (json_object_set_new(reading->anchor_index, anchor, entry) < 0)
        return fail_memory(reading->err);
    return copy(reading, node, node_add(&reading->anchors, NULL, NULL), depth);
}

int yaml_read(const struct yaml_options *options, const char *text, size_t len, const char *source,
              struct node *documents, struct error *err)
{
    *documents = (struct node){ .kind = NODE_LIST, .source = source, .line = 1 };
    AUTO(reading_free)
    struct reading reading = {
        *options, text, len, err, .here = *documents, .anchor_index = json_object()
    };
    if (!yaml_parser_initialize(&reading.parser))
        return fail_memory(err);
    yaml_parser_set_input_string(&reading.parser, (const unsigned char *)text, len);
    do {
        TRY(advance(&reading));
        if (reading.event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        /* A policy's document has the line of its "---", which a message may ask to remove. */
        unsigned start = reading.here.line;
        TRY(advance(&reading));
        TRY(read_item(&reading, documents, NULL, options->is_foreign ? reading.here.line : start,
                      0));
    } while (reading.event.type != YAML_STREAM_END_EVENT);
    return (int)(reading.nodes + reading.text_bytes / 16);
}

int node_from_yaml(const char *bytes, size_t len, const char *source, struct node *root,
                   struct error *err)
{
    static const struct yaml_options options = { DOCUMENT_DEPTH_MAX, DOCUMENT_NODES_MAX,
                                                 4 * DOCUMENT_MAX, .hint = "" };
    *root = (struct node){ .source = source, .line = 1 };
    AUTO_BUF struct buf text = { 0 };
    AUTO_NODE struct node documents = { 0 };
    int result = buf_add(&text, bytes, len) ?: text_decode(&text);
    if (result == -ENOMEM)
        return fail_memory(err);
    if (result < 0)
        return fail_at(root, err, "this cannot be read as UTF-16; save the file as UTF-8 text");
    TRY(yaml_read(&options, buf_text(&text), text.len, source, &documents, err));
    for (size_t i = 0; i < documents.count; i++) {
        if (documents.items[i].kind == NODE_EMPTY)
            continue;
        if (root->kind != NODE_EMPTY)
            return fail_at(&documents.items[i], err, "a second document starts; remove the ---");
        *root = documents.items[i];
        documents.items[i] = (struct node){ 0 };
    }
    return 0;
}
