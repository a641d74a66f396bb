/* Visits every field of a model request. A protocol's tables say what the fields mean at each
 * position. A field that they do not list is still visited, and counts as a URL that the provider
 * would fetch if its key or its value looks like one. Only a table can exempt a field, and only at
 * a position that the tables lead to from the top. */
#pragma once

#include "confined/inspector/member.h"
#include "lib/policy/facts.h"

struct walk;
struct row;

struct visit {
    const char *name; /* what a use is called: the row's type, or else the key */
    json_t *value;    /* never NULL, nor JSON's null */
    const struct row *row;
};

typedef int visitor(struct walk *walk, const struct visit *visit);

/* The first row that matches decides. A table ends with a row that has no key. If that row has
 * `inner`, the table goes on there. */
struct row {
    const char *key;         /* as the provider spells it, with a small first letter; "*" for any */
    visitor *read;           /* or OPAQUE */
    const struct row *inner; /* the table for the value's own fields, or NULL */
    const char *type;        /* if set, the row holds only in an object of this "type" */
    enum tool_class class;   /* for read_use and read_servers */
};

/* The user's own data, or the record of what a tool did earlier: the provider only shows it to the
 * model. */
#define OPAQUE NULL

struct walk {
    const char *host;
    json_t *body;
    struct facts *facts;
    struct error *err;
    const struct row *anywhere; /* the table for fields that their position's table lacks */
    bool takes_snake_case;      /* beside the camelCase that its tables have */

    const char *use_name; /* of the URLs beneath the field that is being visited, or NULL */
    enum tool_class use_class;
    size_t mentions;  /* of uses, with those that are repeated */
    size_t addresses; /* that read_address has seen */

    uint64_t cap;       /* the highest on one answer's tokens, or 0 */
    bool is_cap_unsure; /* some server might not keep to it */
    uint64_t choices;   /* the most answers that are asked for each prompt */
    uint64_t prompts;
    uint64_t binary_bytes;
};

int walk_object(struct walk *walk, json_t *object, const struct row *table);
/* Calls READ for each element of a list, or for a lone value. */
int walk_each(struct walk *walk, const struct visit *visit, visitor *read);
/* Adds the model NAME, which is NULL if the request has something else in its place. */
int walk_add_model(struct walk *walk, const char *name);
/* Adds PATH_MODEL or, if that is NULL, the body's model, or else "". */
int walk_add_first_model(struct walk *walk, const char *path_model);

struct snake_name {
    char text[FACT_NAME_MAX + 3]; /* a name that is cut off is too long to be valid */
};

struct snake_name snake_case(const char *key);

/* These four visit the value's fields by the row's inner table. They differ in what a string is. */
visitor read_inner;    /* text */
visitor read_binary;   /* encoded data, unless it looks like a URL */
visitor read_hidden;   /* the name of input that the provider has stored, with the same exception */
visitor read_location; /* a URL */

visitor read_model;
visitor read_fallbacks;
visitor read_cap;
visitor read_choices;
visitor read_uncapped; /* as read_inner, where a server may ignore a cap */
