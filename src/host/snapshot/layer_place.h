/* A layer is mounted on an empty folder of the copy, which bears the layer's number as an extended
 * attribute. The box can remove that folder, which ends the layer, or move it, or a folder above
 * it. The layer then moves along. */
#pragma once

#include "host/state/history.h"

#define LAYERS_MAX 64

/* The number of the layer that belongs on FOLDER, or -1. */
int layer_mounted_on(int folder);
/* True if the layer's folder is still at PATH, where it was made. */
bool layer_is_in_place(int box_dir, size_t number, const char *path);
/* Marks the folder PLACE of the copy as the mount point of LAYER, at the layer's first start. */
int layer_number_mount_point(int box_dir, int layer, uint8_t number, const char *place);
