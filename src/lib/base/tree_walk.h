/* A walk over a tree that a box made, and may still be changing. Depth costs neither stack nor
 * descriptors, and no link is followed. */
#pragma once

#include "lib/base/strlist.h"

#define TREE_ENTER 1

struct tree_visitor {
    /* Gives 0, TREE_ENTER to go into the folder NAME, or a negative errno that ends the walk. */
    int (*visit)(void *context, int folder, const char *name);
    /* Runs after all that the folder NAME held has been visited. May be NULL. */
    int (*leave)(void *context, int folder, const char *name);
    void *context;
};

/* Visits NAME in DIR, and what lies in it. What vanishes or moves meanwhile is skipped. */
int tree_walk(int dir, const char *name, const struct tree_visitor *visitor);
