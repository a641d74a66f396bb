/* Writes into a box's files, which are hostile. A running box makes the edits itself, so that its
 * caches and file watchers see them. For a stopped box, a confined cordon-changes does. */
#pragma once

#include "host/state/box.h"
#include "lib/changeset/edit.h"

/* The folder that the edits' paths start from. */
struct edit_place {
    const char *inner; /* its absolute path in the box */
    int stored;        /* the same folder in the box's folder, or -1 if only a running box has it */
    const char *lent;  /* where a running box may find the list by itself, or NULL */
};

/* LIST is a file of edits, as in lib/changeset/edit.h, which also explains FINISHES. A stopped box
 * is claimed, and stays so. Fails with -EEXIST if nothing was written, and with -EINPROGRESS if
 * some edits may have been made. Either message lists the paths that were in the way. */
int box_edit(struct box *box, const struct edit_place *place, int list, bool finishes,
             struct error *err);
