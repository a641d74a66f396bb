/* Describes one file or folder of a box as the records of lib/link/mirror.h, for `cordon cp`. It
 * runs in the box, or confined to a stopped box's folders. No link is followed. */
#pragma once

#include "lib/base/error.h"

#include <stddef.h>
#include <sys/types.h>

/* One folder as the box sees it. A plain folder has only the first. In a layer they are the box's
 * changes, the mask and the user's folder. Each is negative if it adds nothing. */
struct overlaid {
    int folders[3];
};

struct export_layer {
    ino_t mount_point;
    struct overlaid content;
};

struct export
{
    int root;
    const char *path; /* relative, or "" for the root itself */
    const struct export_layer *layers;
    size_t layer_count;
};

/* The records name it MIRROR_EXPORTED. A FIFO, socket or device in it becomes a MIRROR_REMOVE. */
int mirror_export(const struct export *what, int out, struct error *err);
