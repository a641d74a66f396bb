/* Layers: large folders that git ignores. A box sees them through an overlay, not as a copy. */
#pragma once

#include "host/snapshot/hiding.h"
#include "host/state/layer_place.h"
#include "lib/confine/root_plan.h"

/* True if FOLDER, whose absolute path is PATH, is large, and if an overlay can be made of it. */
bool layer_suits(const struct box *box, int folder, const char *path);
int layer_create(const struct box *box, size_t number, mode_t mode, struct error *err);

struct layer_planning {
    const struct state *state;
    const struct box *box;
    const struct hiding *hiding;
    struct root_plan *plan;
};

int layers_plan(const struct layer_planning *planning, const struct origin *origin,
                struct error *err);
/* Rebuilds the mask in LAYER for the user's folder LOWER, which is at PATH in the workspace. */
int layer_mask(const struct layer_planning *planning, int layer, int lower, const char *path,
               struct error *err);
