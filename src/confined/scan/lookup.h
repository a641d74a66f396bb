/* Looks up values in a scanned document. Each function takes NULL for a node that is absent.
 *
 * A scan's nodes live in the scan's memory and are never passed to node_free. Their `key` and
 * `text` are "" and never NULL, and the members of a map are sorted by key. */
#pragma once

#include "confined/scan/scan.h"
#include "lib/policy/node.h"

#define NODE_DEPTH_LIMIT 100
#define NODE_LIMIT 1000000

static inline struct place node_place(const struct node *node)
{
    return (struct place){ node->source, node->line };
}

/* The child of PARENT after PREVIOUS, the first if that is NULL; or NULL. */
static inline const struct node *node_next(const struct node *parent, const struct node *previous)
{
    if (!parent)
        return NULL;
    size_t index = previous ? (size_t)(previous - parent->items) + 1 : 0;
    return index < parent->count ? &parent->items[index] : NULL;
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
const struct node *node_at(const struct node *map, const char *path);
/* The text there, or "". */
const char *node_text(const struct node *map, const char *path);
/* The first of KEYS, which are separated by spaces, that MAP has. */
const struct node *node_any(const struct node *map, const char *keys);

/* NODE if it is of KIND. Any other kind but null is an error, because a setting that was skipped
 * could be the dangerous one. */
const struct node *node_expect(struct scan *scan, const struct node *node, enum node_kind kind);
/* node_at and then node_expect. Each step of PATH must be a map. */
const struct node *node_field(struct scan *scan, const struct node *map, const char *path,
                              enum node_kind kind);
/* A list as it is, and any other value as a list of one. */
const struct node *node_as_list(struct scan *scan, const struct node *node);
/* False if absent. Text that is not a boolean is an error. */
bool node_true(struct scan *scan, const struct node *node);
/* A text node with NODE's key, file and line. */
struct node node_with_text(const struct node *node, const char *text);

/* Calls scan_spend for the whole of NODE, which may be read many times. False after an error. */
bool node_charge(struct scan *scan, const struct node *node);

/* Copies a parser's tree into the scan's memory, in the form described at the top of this file. */
struct node node_import(struct scan *scan, const struct node *parsed);

/* Whether WORD is, in any letter case, one of WORDS, which are separated by spaces. */
bool word_among(const char *word, const char *words);
