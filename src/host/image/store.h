/* The folder of images. Beside each unpacked image it has links, from the name of a source to the
 * digest of the image that it gave. The results of set-ups are kept and pruned in the same way.
 *
 * A start holds its image by a shared lock on the image's folder, at least until the box's record
 * names it. images_prune takes that lock before it reads the boxes' records. */
#pragma once

#include "host/tiers/system.h"

/* Holds the image DIGEST until the result is closed, and makes it the box's. Gives -ENOENT if there
 * is no such image. IMAGES is the folder. */
int image_hold(int images, const char *digest, struct box *box);
/* As image_hold, for the image that was noted for SOURCE, which may be any text. */
int image_hold_noted(int images, const char *source, struct box *box);
int image_note(int images, const char *source, const struct box *box, struct error *err);
/* Waits until no other process is fetching SOURCE, and says that another is busy with ACTIVITY.
 * Closing the result unlocks. */
int image_lock_source(int images, const char *source, const char *activity, struct error *err);

struct image_pruning {
    bool dry_run;
    time_t used_before;         /* an image that was used since then stays */
    const struct strlist *gone; /* the ids of boxes that do not count as users */
    struct strlist removed;     /* the result: digests */
};

/* Removes the images that no box uses, not even one in the trash, with the vm tier's disks of them.
 */
int images_prune(const struct state *state, struct image_pruning *pruning, struct error *err);
