/* Changes that the host may later run or follow unasked. */
#pragma once

#include "lib/changeset/contents.h"

/* Why anything at PATH is a hazard, or NULL. A link also counts where a folder on the way to a
 * hazard would be. */
const char *hazard_of_path(const char *path, bool is_link);
/* Why going from one package.json to the other is a hazard, or NULL. BEFORE may be empty. */
const char *hazard_of_package(const struct buf *before, const struct buf *after);
/* Why a link at PATH to TARGET is a hazard, going by the text alone, or NULL. */
const char *hazard_of_link(const char *path, const char *target);
/* True if PATH is in one of FOLLOWED, or is a link on the way to one. */
bool hazard_is_followed(const struct strlist *followed, const char *path, bool is_link);

struct hazard_context {
    int root; /* the user's tree, or -1 */
    const struct strlist *followed;
    const struct changes *changes; /* sorted; those that arrive together */
    /* Appends the content of a version of those changes. */
    int (*load)(const void *source, const struct version *version, struct buf *out);
    const void *source;
};

/* What cannot be read or understood counts as a hazard. */
const char *hazard_of_change(const struct hazard_context *context, const struct change *change);
