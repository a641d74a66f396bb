/* Large ignored folders, which a box sees through an overlay and which are therefore not copied. */
#pragma once

#include "confine/root_plan.h"
#include "store/box.h"
#include "workspace/history.h"

#define LAYERS_MAX 64

/* True if FOLDER, whose absolute path is PATH, is large, and if an overlay can be made of it. */
bool layer_suits(const struct box *box, int folder, const char *path);
int layer_create(const struct box *box, size_t number, mode_t mode, struct error *err);
/* Under gVisor a box can remove a layer's folder and make its own there. That ends the layer. */
bool layer_is_in_place(int copy, const char *path);
int layers_plan(const struct box *box, int copy, const struct origin *origin,
                struct root_plan *plan, struct error *err);
