/* Large ignored folders, which a box sees through an overlay and which are therefore not copied. */
#pragma once

#include "confine/root_plan.h"
#include "store/box.h"
#include "workspace/history.h"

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
int layers_plan(const struct box *box, const struct origin *origin, struct root_plan *plan,
                struct error *err);
