/* Serialises a tree. A node is a u8 kind and a u32 line, then its text, or else a u32 count and its
 * items. Each item of a map comes after its key. */
#include "lib/policy/node.h"

#include <string.h>

static bool has_items(enum node_kind kind)
{
    return kind == NODE_LIST || kind == NODE_MAP;
}

void buf_put_node(struct buf *buf, const struct node *node)
{
    buf_put_u8(buf, (uint8_t)node->kind);
    buf_put_u32(buf, node->line);
    if (has_items(node->kind))
        buf_put_u32(buf, (uint32_t)node->count);
    else
        buf_put_string(buf, node->text ?: "");
    for (size_t i = 0; i < node->count; i++) {
        if (node->kind == NODE_MAP)
            buf_put_string(buf, node->items[i].key);
        buf_put_node(buf, &node->items[i]);
    }
}

static void read_node(struct reader *reader, struct node *node, int depth, size_t *nodes)
{
    uint8_t kind = reader_u8(reader);
    reader->failed |=
        !node || kind > NODE_MAP || depth > DOCUMENT_DEPTH_MAX || ++*nodes > DOCUMENT_NODES_MAX;
    if (!node || reader->failed)
        return;
    node->kind = kind;
    node->line = reader_u32(reader);
    if (!has_items(kind)) {
        node->text = strdup(reader_string(reader, 4 * DOCUMENT_MAX));
        reader->failed |= !node->text;
    }
    for (uint32_t left = has_items(kind) ? reader_u32(reader) : 0; left && !reader->failed;
         left--) {
        const char *key = kind == NODE_MAP ? reader_string(reader, 4 * DOCUMENT_MAX) : NULL;
        read_node(reader, node_add(node, key, NULL), depth + 1, nodes);
    }
}

void reader_node(struct reader *reader, const char *source, struct node *root)
{
    *root = (struct node){ .source = source };
    read_node(reader, root, 0, &(size_t){ 0 });
}
