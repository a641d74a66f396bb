/* YAML, by libyaml's events, so that depth and aliases are bounded as they are read. */
#include "lib/base/text.h"
#include "lib/policy/node.h"

#include <sys/param.h>
#include <yaml.h>

#define MERGE_KEY "<<"
#define QUOTE_HINT "put quotes around a value that starts with *, !, &, @ or %"

struct reading {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *bytes;
    size_t len;
    struct node here;    /* the place of the current event */
    struct node anchors; /* a list of copies, each with its anchor as key */
    size_t nodes;
    size_t text_bytes;
    struct error *err;
};

static void reading_free(struct reading *reading)
{
    yaml_event_delete(&reading->event);
    yaml_parser_delete(&reading->parser);
    node_free(&reading->anchors);
}

/* What editors and web pages slip in, if it is on the line of the fault or the one before.
 * Searching bytes is right for UTF-8, and in UTF-16 still finds a tab. */
static const char *find_culprit(const struct reading *reading, unsigned fault)
{
    static const char *const culprits[][2] = {
        { "\t", "YAML does not allow a tab here; indent with spaces" },
        { "\xc2\xa0", "there is a no-break space here or just above; retype the spaces" },
        { "```", "a Markdown fence was pasted too; remove it" },
        { "// ", "a comment starts with #, not //" },
    };
    const char *found = NULL;
    unsigned line = 1;
    for (size_t i = 0; i < reading->len && line <= fault; line += reading->bytes[i++] == '\n') {
        for (size_t c = 0; c < COUNT(culprits) && line + 1 >= fault; c++) {
            size_t len = strlen(culprits[c][0]);
            if (len <= reading->len - i && memcmp(reading->bytes + i, culprits[c][0], len) == 0)
                found = culprits[c][1];
        }
    }
    return found;
}

static unsigned line_at(const struct reading *reading, size_t offset)
{
    unsigned line = 1;
    for (size_t i = 0; i < offset && i + 1 < reading->len; i++)
        line += reading->bytes[i] == '\n';
    return line;
}

static int explain_encoding(struct reading *reading)
{
    reading->here.line = line_at(reading, reading->parser.problem_offset);
    return fail_at(&reading->here, reading->err, "%s; save the file as UTF-8 text",
                   reading->parser.problem);
}

static int explain_syntax(struct reading *reading)
{
    const yaml_parser_t *parser = &reading->parser;
    struct node *here = &reading->here;
    if (parser->error == YAML_MEMORY_ERROR)
        return fail_memory(reading->err);
    if (parser->error == YAML_READER_ERROR)
        return explain_encoding(reading);
    here->line = (unsigned)parser->problem_mark.line + 1;
    const char *context = parser->context ? parser->context : "";
    const char *culprit = find_culprit(reading, here->line);
    if (culprit)
        return fail_at(here, reading->err, "%s", culprit);
    if (strstr(context, "alias") || strstr(context, "next token"))
        return fail_at(here, reading->err, "this is not valid YAML; %s", QUOTE_HINT);
    /* An unclosed quote or bracket is noticed far from where it was opened. */
    if (strstr(context, "flow") || strstr(context, "quoted") || strstr(context, "simple key"))
        here->line = MIN((unsigned)parser->context_mark.line + 1, line_at(reading, SIZE_MAX));
    return fail_at(here, reading->err,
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

/* Every node is paid for, copies too, so a few aliases cannot grow into many. */
static int charge(struct reading *reading, const char *text, int depth)
{
    reading->text_bytes += text ? strlen(text) : 0;
    if (depth > DOCUMENT_DEPTH_MAX)
        return fail_at(&reading->here, reading->err, "this is nested more than %d deep; flatten it",
                       DOCUMENT_DEPTH_MAX);
    if (++reading->nodes > DOCUMENT_NODES_MAX || reading->text_bytes > 4 * DOCUMENT_MAX)
        return fail_at(&reading->here, reading->err,
                       "with its aliases written out, the file is too large (the limit is %d "
                       "values); shorten it",
                       DOCUMENT_NODES_MAX);
    return 0;
}

static int copy(struct reading *reading, const struct node *from, struct node *to, int depth)
{
    if (!to || (from->text && !(to->text = strdup(from->text))))
        return fail_memory(reading->err);
    TRY(charge(reading, from->text, depth));
    for (size_t i = 0; i < from->count; i++) {
        const struct node *item = &from->items[i];
        reading->text_bytes += item->key ? strlen(item->key) : 0;
        TRY(copy(reading, item, node_add(to, item->key, NULL), depth + 1));
    }
    to->kind = from->kind;
    return 0;
}

static int read_alias(struct reading *reading, struct node *node, int depth)
{
    const char *name = (const char *)reading->event.data.alias.anchor;
    for (size_t i = reading->anchors.count; i-- > 0;)
        if (text_equal(reading->anchors.items[i].key, name))
            return copy(reading, &reading->anchors.items[i], node, depth);
    return fail_at(&reading->here, reading->err, "no anchor is named '%s'; %s", name, QUOTE_HINT);
}

static int read_scalar(struct reading *reading, struct node *node)
{
    const char *text = (const char *)reading->event.data.scalar.value;
    if (strlen(text) != reading->event.data.scalar.length)
        return fail_at(&reading->here, reading->err, "a value holds a NUL character; remove it");
    bool is_null = !text[0] || text_equal(text, "~") || strcasecmp(text, "null") == 0;
    node->kind = is_null && reading->event.data.scalar.plain_implicit ? NODE_EMPTY : NODE_TEXT;
    node->text = strdup(text);
    reading->text_bytes += strlen(text);
    return node->text ? 0 : fail_memory(reading->err);
}

static int read_node(struct reading *reading, struct node *node, int depth);

static int read_list(struct reading *reading, struct node *list, int depth)
{
    list->kind = NODE_LIST;
    for (;;) {
        TRY(advance(reading));
        if (reading->event.type == YAML_SEQUENCE_END_EVENT)
            return 0;
        struct node *item = node_add(list, NULL, NULL);
        if (!item)
            return fail_memory(reading->err);
        item->line = reading->here.line;
        TRY(read_node(reading, item, depth + 1));
    }
}

/* The entry takes the line of its key. */
static int read_entry(struct reading *reading, struct node *map, int depth)
{
    AUTO_NODE struct node key = reading->here;
    TRY(read_node(reading, &key, depth));
    if (!key.text)
        return fail_at(&key, reading->err, "a key must be a plain word");
    const struct node *earlier = node_get(map, key.text);
    if (earlier)
        return fail_at(&key, reading->err,
                       "the key '%.80s' is repeated (first on line %u); join the two or remove one",
                       key.text, earlier->line);
    struct node *entry = node_add(map, key.text, NULL);
    if (!entry)
        return fail_memory(reading->err);
    entry->line = key.line;
    TRY(advance(reading));
    return read_node(reading, entry, depth);
}

/* "<<: *anchor" supplies the keys that the map lacks. */
static int expand_merge_key(struct reading *reading, struct node *map, int depth)
{
    struct node *entry = (struct node *)node_get(map, MERGE_KEY);
    if (!entry)
        return 0;
    AUTO_NODE struct node defaults = *entry;
    map->count--;
    memmove(entry, entry + 1, (size_t)(map->items + map->count - entry) * sizeof *entry);
    if (defaults.kind != NODE_MAP)
        return fail_at(&defaults, reading->err, "<< takes one map, as in <<: *defaults");
    for (size_t i = 0; i < defaults.count; i++) {
        const struct node *item = &defaults.items[i];
        if (!node_get(map, item->key))
            TRY(copy(reading, item, node_add(map, item->key, NULL), depth + 1));
    }
    return 0;
}

static int read_map(struct reading *reading, struct node *map, int depth)
{
    map->kind = NODE_MAP;
    for (;;) {
        TRY(advance(reading));
        if (reading->event.type == YAML_MAPPING_END_EVENT)
            return expand_merge_key(reading, map, depth);
        TRY(read_entry(reading, map, depth + 1));
    }
}

static int read_node(struct reading *reading, struct node *node, int depth)
{
    const yaml_event_t *event = &reading->event;
    if (event->type == YAML_ALIAS_EVENT)
        return read_alias(reading, node, depth);
    TRY(charge(reading, NULL, depth));
    /* The events of scalars, lists and maps all start with an anchor and a tag. */
    const char *tag = (const char *)event->data.scalar.tag;
    const char *name = (const char *)event->data.scalar.anchor;
    if (tag && !text_equal(tag, YAML_STR_TAG) && !text_equal(tag, YAML_INT_TAG))
        return fail_at(&reading->here, reading->err, "tags are not read; %s", QUOTE_HINT);
    AUTO_FREE char *anchor = name ? strdup(name) : NULL;
    if (name && !anchor)
        return fail_memory(reading->err);
    if (event->type == YAML_SCALAR_EVENT)
        TRY(read_scalar(reading, node));
    else
        TRY((event->type == YAML_SEQUENCE_START_EVENT ? read_list : read_map)(reading, node,
                                                                              depth));
    return anchor ? copy(reading, node, node_add(&reading->anchors, anchor, NULL), depth) : 0;
}

static int read_documents(struct reading *reading, struct node *root)
{
    do {
        TRY(advance(reading));
        if (reading->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        AUTO_NODE struct node document = reading->here;
        TRY(advance(reading));
        TRY(read_node(reading, &document, 0));
        if (document.kind == NODE_EMPTY)
            continue;
        if (root->kind != NODE_EMPTY)
            return fail_at(&document, reading->err, "a second document starts; remove the ---");
        *root = document;
        document = (struct node){ 0 };
    } while (reading->event.type != YAML_STREAM_END_EVENT);
    return 0;
}

int node_from_yaml(const char *bytes, size_t len, const char *source, struct node *root,
                   struct error *err)
{
    *root = (struct node){ .source = source, .line = 1 };
    AUTO(reading_free)
    struct reading reading = { .bytes = bytes, .len = len, .here = *root, .err = err };
    if (!yaml_parser_initialize(&reading.parser))
        return fail_memory(err);
    /* libyaml knows UTF-16 only by its byte order mark. */
    if (len >= 2 && !bytes[0] != !bytes[1])
        yaml_parser_set_encoding(&reading.parser,
                                 bytes[0] ? YAML_UTF16LE_ENCODING : YAML_UTF16BE_ENCODING);
    yaml_parser_set_input_string(&reading.parser, (const unsigned char *)bytes, len);
    return read_documents(&reading, root);
}
