#include "lib/policy/node.h"

#include "lib/base/text.h"

#define BYTES_KEY "$bytes"

void node_free(struct node *node)
{
    for (size_t i = 0; i < node->count; i++)
        node_free(&node->items[i]);
    free(node->items);
    free((char *)node->key);
    free((char *)node->text);
    *node = (struct node){ 0 };
}

struct node *node_add(struct node *parent, const char *key, const char *text)
{
    struct node *item = parent ? ARRAY_APPEND(parent->items, parent->count) : NULL;
    if (!item)
        return NULL;
    parent->kind = key ? NODE_MAP : NODE_LIST;
    *item = (struct node){
        .kind = text ? NODE_TEXT : NODE_MAP,
        .key = key ? strdup(key) : NULL,
        .text = text ? strdup(text) : NULL,
        .source = parent->source,
        .line = parent->line,
    };
    return (key && !item->key) || (text && !item->text) ? NULL : item;
}

const struct node *node_get(const struct node *map, const char *key)
{
    for (size_t i = 0; map && map->kind == NODE_MAP && i < map->count; i++)
        if (text_equal(map->items[i].key, key))
            return &map->items[i];
    return NULL;
}

bool node_is_empty(const struct node *node)
{
    return !node || (node->kind != NODE_TEXT && node->count == 0);
}

char *node_origin(const struct node *node)
{
    return node->line ? text_format("%s:%u", node->source, node->line) : strdup(node->source);
}

int node_prefix_error(const struct node *node, struct error *err)
{
    AUTO_FREE char *origin = node_origin(node);
    return fail_within(err, "%s", origin ? origin : node->source);
}

json_t *json_exact(const char *bytes)
{
    json_t *text = json_string(bytes);
    if (text)
        return text;
    json_auto_t *numbers = json_array();
    for (; *bytes; bytes++)
        if (json_array_append_new(numbers, json_integer((unsigned char)*bytes)) < 0)
            return NULL;
    return json_pack("{sO}", BYTES_KEY, numbers);
}

static int scalar_from_json(const json_t *json, struct node *node, struct error *err)
{
    AUTO_BUF struct buf text = { 0 };
    const json_t *bytes = json_object_get(json, BYTES_KEY);
    for (size_t i = 0; i < json_array_size(bytes); i++)
        buf_put_u8(&text, (uint8_t)json_integer_value(json_array_get(bytes, i)));
    if (json_is_string(json))
        buf_add(&text, json_string_value(json), json_string_length(json));
    else if (json_is_integer(json))
        buf_printf(&text, "%" JSON_INTEGER_FORMAT, json_integer_value(json));
    else if (json_is_real(json))
        buf_printf(&text, "%.15g", json_real_value(json));
    else if (json_is_boolean(json))
        buf_add_text(&text, json_is_true(json) ? "true" : "false");
    if (strlen(buf_text(&text)) != text.len)
        return fail_at(node, err, "a value holds a NUL character");
    node->kind = json_is_null(json) ? NODE_EMPTY : NODE_TEXT;
    node->text = text.failed ? NULL : strdup(buf_text(&text));
    return node->text ? 0 : fail_memory(err);
}

static int fill_from_json(const json_t *json, struct node *node, int depth, struct error *err)
{
    if (!node)
        return fail_memory(err);
    if (depth > DOCUMENT_DEPTH_MAX)
        return fail_at(node, err, "it is nested more than %d deep", DOCUMENT_DEPTH_MAX);
    bool is_bytes = json_is_array(json_object_get(json, BYTES_KEY));
    if (is_bytes || (!json_is_object(json) && !json_is_array(json)))
        return scalar_from_json(json, node, err);
    node->kind = json_is_array(json) ? NODE_LIST : NODE_MAP;
    for (size_t i = 0; i < json_array_size(json); i++)
        TRY(fill_from_json(json_array_get(json, i), node_add(node, NULL, NULL), depth + 1, err));
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)json, key, value)
        TRY(fill_from_json(value, node_add(node, key, NULL), depth + 1, err));
    return 0;
}

int node_from_json(const json_t *json, const char *source, struct node *root, struct error *err)
{
    *root = (struct node){ .source = source };
    return fill_from_json(json, root, 0, err);
}
