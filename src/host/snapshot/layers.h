/* Large ignored folders, which a box sees through an overlay and which are therefore not copied. */
#pragma once

#include "host/snapshot/hiding.h"
#include "host/state/box.h"
#include "host/state/history.h"
#include "lib/confine/root_plan.h"

#define LAYERS_MAX 64

/* True if FOLDER, whose absolute path is PATH, is large, and if an overlay can be made of it. */
bool layer_suits(const struct box *box, int folder, const char *path);
int layer_create(const struct box *box, size_t number, mode_t mode, struct error *err);

/* A layer is mounted on an empty folder of the copy, which bears the layer's number as an extended
 * attribute. The box can remove that folder, which ends the layer, or move it, or a folder above
 * it. The layer then moves along. */

/* The number of the layer that belongs on FOLDER, or -1. */
int layer_mounted_on(int folder);
/* True if the layer's folder is still at PATH, where it was made. */
bool layer_is_in_place(int box_dir, size_t number, const char *path);

struct layer_planning {
    const struct state *state;
    const struct box *box;
    const struct hiding *hiding;
    struct root_plan *plan;
};

int layers_plan(const struct layer_planning *planning, const struct origin *origin,
                struct error *err);
/* Makes the mask in LAYER afresh, for the user's folder LOWER, which is at PATH. */
int layer_mask(const struct layer_planning *planning, int layer, int lower, const char *path,
               struct error *err);
