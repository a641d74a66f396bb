/* Deleting a box's folder. */
#include "host/state/box.h"

int box_destroy(const struct state *state, struct box *box, struct error *err)
{
    return box_destroy_in(state, BOXES_FOLDER, box, err);
}

int box_destroy_in(const struct state *state, const char *folder, struct box *box,
                   struct error *err)
{
    AUTO_CLOSE int boxes = state_folder(state, folder, err);
    TRY(boxes);
    /* The record is deleted first, so that a partly deleted box is never listed as a box. */
    unlinkat(box->fd, BOX_RECORD, 0);
    int result = tree_remove(boxes, box->id);
    if (result < 0)
        return fail(err, result, "cannot remove %s/%s/%s: %m", state->path, folder, box->id);
    return 0;
}
