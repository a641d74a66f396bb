/* Finding a layer's mount point: an empty folder of the copy, with the layer's number in an
 * extended attribute. If the box removes that folder, the layer ends. If the box moves the folder,
 * or one above it, the layer moves too. */
#pragma once

#include "host/state/history.h"
#include "lib/confine/root_plan.h"

/* The number of the layer that belongs on FOLDER, or -1. */
int layer_mounted_on(int folder);
/* True if the layer's folder is still at PATH, where it was made. */
bool layer_is_in_place(int box_dir, size_t number, const char *path);
/* Marks the folder PLACE of the copy as the mount point of LAYER, at the layer's first start. */
int layer_number_mount_point(int box_dir, int layer, uint8_t number, const char *place);
