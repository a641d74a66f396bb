/* Finds what must be withheld in a folder that a box sees through an overlay: a layer, or a read
 * path. The results for a large folder are cached, so the next search lists only what changed. */
#pragma once

#include "host/snapshot/hiding.h"
#include "host/state/state.h"

struct finding {
    const char *path;        /* relative to the searched folder */
    const struct buf *shown; /* what the box gets in its place, or NULL for nothing */
    bool is_unreadable;      /* a folder that could not be searched */
};

struct search {
    const struct hiding *hiding;
    int dir;
    const char *name;   /* the absolute path of `dir` */
    const char *prefix; /* the path of `dir` that the patterns are matched against */
    /* The user named `dir` as a read path, so a match on `dir` or a parent hides nothing. */
    bool is_named;
    const struct state *state; /* where to cache the results, or NULL */
    /* A failure ends the search. */
    int (*found)(void *context, const struct finding *finding, struct error *err);
    void *context;
};

int search_run(const struct search *search, struct error *err);
