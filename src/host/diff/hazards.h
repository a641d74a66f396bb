/* Finds hazards: changes that the host may later run or follow without asking. Paths are matched
 * here. Content is parsed only by cordon-changes, in confined/changes/content_check.c. */
#pragma once

#include "host/diff/change_scan.h"

/* Why any file at PATH is a hazard, or NULL. A link also counts if it takes the place of a folder
 * in a hazard's path. */
const char *hazard_of_path(const char *path, bool is_link);
/* True if PATH is in one of FOLLOWED, or is a link that one of those paths goes through. */
bool hazard_is_followed(const struct strlist *followed, const char *path, bool is_link);

struct hazard_context {
    const struct box *box;
    const struct strlist *followed;
    const struct changes *changes; /* sorted; all the changes that are applied together */
    /* Appends the content of a version of those changes. */
    int (*load)(const void *source, const struct version *version, struct buf *out);
    const void *source;
};

/* Sets the `hazard` of each change in LIST. What cannot be read or checked counts as a hazard. */
void hazards_find(const struct hazard_context *context, const struct changes *list);
