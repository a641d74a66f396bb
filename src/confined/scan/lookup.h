/* The tree that YAML and JSON are both read into. Every node knows its line, and an alias shares
 * the children of its anchor. Each function takes NULL for a node that is absent. */
#pragma once

#include "confined/scan/scan.h"

#define NODE_DEPTH_LIMIT 100
#define NODE_LIMIT 1000000

enum node_kind {
    NODE_NULL,
    NODE_TEXT,
    NODE_LIST,
    NODE_MAP
};

struct node {
    enum node_kind kind;
    bool replaces;       /* tagged !reset or !override, which Compose gives a meaning */
    bool unresolved;     /* the text holds a variable that has no value here, as ${NAME} */
    struct place at;     /* of the key, for a member of a map */
    const char *key;     /* "" outside a map */
    const char *text;    /* "" unless it is NODE_TEXT */
    const char *written; /* if the text took a value from .env: the text without it, safe to show */
    const struct node *children; /* a map's are sorted by key */
    size_t count;
};

/* The child of PARENT after PREVIOUS, the first if that is NULL; or NULL. */
static inline const struct node *node_next(const struct node *parent, const struct node *previous)
{
    if (!parent)
        return NULL;
    size_t index = previous ? (size_t)(previous - parent->children) + 1 : 0;
    return index < parent->count ? &parent->children[index] : NULL;
}

#define FOR_CHILDREN(child, parent)                                 \
    for (const struct node *child##_in = (parent), *(child) = NULL; \
         ((child) = node_next(child##_in, child));)

static inline bool node_is(const struct node *node, enum node_kind kind)
{
    return node && node->kind == kind;
}

/* The member KEY, even if it is null. */
const struct node *node_member(const struct node *map, const char *key);
/* The value at a dotted PATH such as "metadata.name"; a null counts as absent. */
const struct node *node_get(const struct node *map, const char *path);
/* The text there, or "". */
const char *node_text(const struct node *map, const char *path);
/* The first of KEYS, which are separated by spaces, that MAP has. */
const struct node *node_any(const struct node *map, const char *keys);

/* NODE if it is of KIND. Any other kind but null is a fault, because a setting that was passed over
 * could be the dangerous one. */
const struct node *node_expect(struct scan *scan, const struct node *node, enum node_kind kind);
/* Both in one, with a check that each step of PATH is a map. */
const struct node *node_field(struct scan *scan, const struct node *map, const char *path,
                              enum node_kind kind);
/* A list as it is, and any other value as a list of one. */
const struct node *node_as_list(struct scan *scan, const struct node *node);
/* False if absent; a fault if it is no boolean in any spelling. */
bool node_true(struct scan *scan, const struct node *node);
/* A text node that stands where NODE does. */
struct node node_with_text(const struct node *node, const char *text);

/* Spends steps for all that NODE holds: for one that may be read many times. False on a fault. */
bool node_charge(struct scan *scan, const struct node *node);

/* Sorts a map's members; a key that is repeated is a fault. */
void node_sort_members(struct scan *scan, struct node *members, size_t count);

/* Whether WORD is, in any letter case, one of WORDS, which are separated by spaces. */
bool word_among(const char *word, const char *words);

/* Each gives the list of TEXT's documents, or NULL. JSON may have comments and trailing commas. */
const struct node *parse_yaml(struct scan *scan, const char *file, const char *text);
const struct node *parse_json(struct scan *scan, const char *file, const char *text);
