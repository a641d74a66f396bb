/* Finds what must be withheld in a folder that a box sees through an overlay: a layer, or a read
 * path. A large one is remembered, so that the next search lists only the folders that changed. */
#pragma once

#include "host/snapshot/hiding.h"
#include "host/state/state.h"

struct finding {
    const char *path;        /* from the searched folder */
    const struct buf *shown; /* what the box gets in its place, or NULL for nothing */
    bool is_unreadable;      /* a folder that could not be searched */
};

struct search {
    const struct hiding *hiding;
    int dir;
    const char *name;   /* its absolute path */
    const char *prefix; /* its path as the patterns have it */
    /* The user lent it by name, so neither its name nor one above it hides what is in it. */
    bool is_named;
    const struct state *state; /* where to remember it, or NULL */
    /* A failure ends the search. */
    int (*found)(void *context, const struct finding *finding, struct error *err);
    void *context;
};

int search_run(const struct search *search, struct error *err);
