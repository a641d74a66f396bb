/* A YAML or JSON document as a tree in which each node knows its line. Policy files, flags and
 * stored policies all become such a tree, so the same code checks them. `cordon scan` uses it too.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/base/strlist.h"

#include <jansson.h>

#define DOCUMENT_MAX MIB
#define DOCUMENT_DEPTH_MAX 16
#define DOCUMENT_NODES_MAX 20000

enum node_kind {
    NODE_EMPTY, /* nothing, ~ or null; `text` keeps which */
    NODE_TEXT,  /* numbers and booleans too, so quotes change nothing */
    NODE_LIST,
    NODE_MAP,
};

struct node {
    enum node_kind kind;
    const char *key;  /* NULL outside a map */
    const char *text; /* NULL for a list or a map */
    struct node *items;
    size_t count;
    const char *source; /* a file or a flag; not owned */
    unsigned line;      /* 0 if the source has no lines */
    /* Only `cordon scan` uses the rest. */
    bool replaces;   /* tagged !reset or !override: it replaces an earlier Compose file's value */
    bool unresolved; /* the text has a variable with no known value, as ${NAME} */
    const char *written; /* if the text took a value from .env: the text before, safe to show */
};

#define AUTO_NODE AUTO(node_free)

void node_free(struct node *node);
/* Appends an item with PARENT's source and line. It is text, or with a NULL TEXT an empty map. KEY
 * is NULL in a list. Gives NULL if memory runs out or PARENT is NULL, so calls can be chained. */
struct node *node_add(struct node *parent, const char *key, const char *text);
/* NULL if MAP is NULL, is no map, or lacks KEY. */
const struct node *node_get(const struct node *map, const char *key);
/* True for NULL and for a key with nothing, [] or {} after it. */
bool node_is_empty(const struct node *node);
/* "FILE:LINE", as a new string. */
char *node_origin(const struct node *node);

/* Puts the node's origin before the sentence in ERR. */
int node_prefix_error(const struct node *node, struct error *err);
#define fail_at(node, err, ...) \
    (error_set(err, -EINVAL, __VA_ARGS__), error_code(node_prefix_error(node, err)))

/* JSON has no form for bytes that are not UTF-8, so those become {"$bytes": [NUMBER...]}. */
json_t *json_exact(const char *bytes);
int node_from_json(const json_t *json, const char *source, struct node *root, struct error *err);
/* Serialises the tree. cordon-yaml sends its result in this form. */
void buf_put_node(struct buf *buf, const struct node *node);
/* Reads that form. Fails the reader if the tree is malformed, or over a policy file's limits. */
void reader_node(struct reader *reader, const char *source, struct node *root);
/* Reads a policy file in UTF-8 or UTF-16. Refuses repeated keys, tags and a second document. */
int node_from_yaml(const char *bytes, size_t len, const char *source, struct node *root,
                   struct error *err);
