/* Makes a sync or a rewind all or nothing. Its edits are stored in the box's folder before any is
 * made, and the box's origin changes after the last. Until then nothing reads the box's files: the
 * next command first finishes the edits or, if none was made, drops them. */
#pragma once

#include "host/diff/review.h"
#include "lib/changeset/edit.h"

/* The box's edit lock, which is taken before it is paused and before the workspace's lock. Whoever
 * edits the box holds it alone, since a paused box could not make the edits. */
int edit_lock(const struct box *box, bool is_alone, struct error *err);

/* Keeps a box's files still: it is paused if it runs, and no sync or rewind edits it. */
struct box_pause {
    int lock;
    int monitor;
};

#define BOX_PAUSE_INIT \
    {                  \
        -1, -1         \
    }

void box_pause_end(struct box_pause *pause);
/* Starts with pending_settle. */
int box_pause(const struct box *box, struct box_pause *pause, struct error *err);
/* Only the pause, for a caller that has the edit lock. *MONITOR is -1 for a stopped box. */
int box_pause_locked(const struct box *box, int *monitor, struct error *err);

/* True for a box on a VM tier that the caller could not claim, because it runs. */
bool box_runs_in_guest(const struct box *box);

/* Gives a file for a new list of edits. The caller holds the edit lock alone. */
int pending_open(const struct box *box, struct error *err);
/* Adds the edit that makes STEP. Unless IS_CHECKED, it replaces whatever file is there. */
int pending_put(int list, const struct contents *contents, const struct change *step,
                bool is_checked, struct error *err);
/* Describes the whole of FD, a regular file. */
int pending_describe_file(int fd, struct edit_side *side);
/* Adds EDIT, whose result is the file FD. Fills in `after`. */
int pending_put_file(int list, struct edit *edit, int fd, struct error *err);
/* Ends the list, and binds the box to it: once its edits are made, SYNC is in force. The caller
 * holds the workspace lock, and has stored the origin of that sync. */
int pending_commit(const struct box *box, int list, uint32_t sync, struct error *err);
/* Makes the committed edits. The box must not be paused. -EEXIST if it made none, and dropped them.
 */
int pending_perform(struct box *box, struct error *err);
/* Finishes or drops what a killed command left, if anything. The caller holds no lock but a claim.
 */
int pending_settle(const struct box *box, struct error *err);
