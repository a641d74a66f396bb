/* Edits to a box's files: how `sync`, `rewind` and `cp` write there. The host lists them in a file,
 * and host/control/box_edit.h hands that to the editor. Each edit names what it expects to find,
 * so none overwrites what the box has written since the list was made. */
#pragma once

#include "lib/base/buf.h"
#include "lib/base/error.h"

/* As the mode of `before`: whatever file or link is there may be replaced. */
#define EDIT_ANYTHING UINT32_MAX
/* Ends the name of a file of the box's that had to make way. */
#define EDIT_KEPT_SUFFIX "~box"
#define EDIT_SUM_START 0xcbf29ce484222325

/* What a path holds. */
struct edit_side {
    uint32_t mode; /* of a file or link, or 0 for nothing. `after` may also be a folder's */
    uint64_t size;
    uint64_t sum; /* of the content, by edit_sum */
};

struct edit {
    const char *path; /* relative; missing folders are made, and emptied ones removed */
    struct edit_side before;
    struct edit_side after;
    int64_t mtime; /* of the new file, in nanoseconds; 0 for the time of the edit */
};

/* Continues a checksum from EDIT_SUM_START. Only the last LEN may be no multiple of 8. It detects a
 * change, and need not resist an attack: a box that forges a match loses only its own edit. */
uint64_t edit_sum(uint64_t sum, const void *bytes, size_t len);
/* Writes one edit to the list. The caller then writes the `after.size` bytes of its content. */
int edit_put(int list, const struct edit *edit);
/* Ends the list. */
int edit_put_end(int list);
/* Reads the next edit, whose path lies in BYTES, and stops before its content. 0 at the end. */
int edit_read(int list, struct buf *bytes, struct edit *edit);

/* The editor's exit codes. */
enum edit_outcome {
    EDITS_MADE,
    EDITS_NOT_MADE,
    EDITS_PARTLY_MADE,
    EDITS_LIST_UNSEEN = EINVAL, /* the box cannot open a list that was lent to it */
};

/* Makes the edits of LIST beneath ROOT, if all of them find what they expect. No link is followed.
 * With FINISHES, it only completes what an earlier call began. Writes to standard
 * output: a line for each path that was in the way, or one for an error, and empty ones meanwhile.
 */
enum edit_outcome editor_run(int root, int list, bool finishes);
